// What a Reader has read: the table of records, its counts, and what it lacks.

import { h } from '../lib/dom.js';
import { messageOf } from '../lib/errors.js';
import { bytes, count, dateTime, list, number, sentence } from '../lib/format.js';
import { badge, button, card, empty, errorState, loading, notice, table } from '../lib/ui.js';
import { preview } from './records-bytes.js';
import { fate, showRecord } from './records-detail.js';
import { placeOf } from './records-reader.js';

/** @typedef {import('./records-reader.js').Reader} Reader */

/** @param {Schemas['Record']} record */
function valueCell(record) {
  return h('div.record-value', { class: record.transaction === 'aborted' && 'aborted' },
    record.transaction === 'removed' ? badge('removed from the log') : fate(record),
    preview(record.value),
    record.header_count > 0 && badge(count(record.header_count, 'header')));
}

/** @param {Reader} reader */
function recordsTable({ topic, records, backwards, tailing }) {
  /** @param {Schemas['Record']} record */
  function open(record) {
    showRecord(topic, record);
  }

  /** @param {Schemas['Record']} r */
  const opener = (r) => button(number(r.offset), () => open(r),
    { class: 'link', 'aria-label': `Open offset ${r.offset} of partition ${r.partition}` });

  /** @type {Column<Schemas['Record']>[]} */
  const columns = [
    { title: 'Partition', class: 'num fit', cell: (r) => r.partition },
    { title: 'Offset', class: 'num fit', cell: opener },
    { title: 'Time', class: 'fit figures muted', cell: (r) => dateTime(r.timestamp) },
    { title: 'Key', class: 'record-key', cell: (r) => preview(r.key) },
    { title: 'Value', class: 'rest', cell: valueCell },
    { title: 'Size', class: 'num fit muted', cell: (r) => bytes(r.value?.size) },
  ];
  return table('Records', columns, backwards || tailing ? records.toReversed() : records, placeOf, open);
}

/** @param {Reader} reader */
function nothing({ choices, page, tailing, filtered, busy, finished }) {
  const start = ['offset', 'time'].find((name) => name === choices.from);
  if (busy) return empty(filtered ? 'Searching…' : 'Reading…');
  if (page?.unavailable.length) return empty('Not every partition could be read', 'There may be records in those that are left out.');
  if (tailing) {
    const which = `${filtered ? 'Those that match' : 'They'} appear as they are committed`;
    return empty('Waiting for records', start ? `${which}, from this ${start} on.` : `${which}.`);
  }
  if (!finished) return empty(filtered ? 'No match so far' : 'No records so far');
  if (filtered) return empty('No record matches', 'Search ignores letter case. A key, and a header’s name and value, must match exactly.');
  if (start) return empty(`No records from this ${start} on`, 'Start earlier, or turn on the live tail to wait for some.');
  return empty('No records yet', 'A record shows once all in-sync replicas have it. Produce one to try it.');
}

/** @param {Schemas['UnreadPartition'][]} unavailable */
function leftOut(unavailable) {
  return [...Map.groupBy(unavailable, (u) => u.message)].map(([message, same]) => notice('warn',
    h('strong', `Left out: ${same.length === 1 ? 'partition' : 'partitions'} ${list(same.map((u) => u.partition))}. `), sentence(message)));
}

/** @param {Reader} reader */
function skippedNotice({ skipped, tailing, filtered }) {
  const why = tailing
    ? `The tail jumps to the newest records when it falls behind${filtered ? ', and does not search the others' : ''}.`
    : 'They were deleted before they could be read.';
  return skipped > 0 && notice('warn', h('strong', `Skipped ${count(skipped, 'offset')}. `), why,
    ' An offset holds one record at most.');
}

/** @param {Reader} reader */
function summary({ records, page, found, scanned, filtered, backwards, tailing, finished }) {
  const missing = page?.unavailable.length ?? 0;
  return [
    filtered ? `${number(found)} found in ${count(scanned, 'record')} searched` : `${count(found, 'record')} read`,
    missing > 0 && `${count(missing, 'partition')} left out`,
    found > records.length && `the table keeps the last ${number(records.length)}`,
    backwards || tailing ? 'newest first' : 'oldest first',
    finished && !tailing && (backwards ? 'start of the log' : 'end of the log'),
  ].filter(Boolean).join(' · ');
}

/** @param {Reader} reader */
function tailState({ ended, error, late, page, finished }) {
  if (ended) return badge('Stopped', 'dot bad');
  if (error) return badge('Interrupted', 'dot bad');
  if (late) return badge('Waiting for an answer', 'dot warn');
  if (page?.unavailable.length) return badge('Incomplete', 'dot warn');
  return finished ? badge('Live', 'dot ok') : badge('Catching up', 'dot warn');
}

/**
 * @param {Reader} reader
 * @param {() => void} again
 */
function controls(reader, again) {
  const { backwards, filtered, finished } = reader;

  /** @type {(label: string, work: () => unknown) => HTMLElement} */
  const control = (label, work) => button(label, () => {
    work(); // it is not awaited, so that the same button can stop it
  }, { class: 'small' });

  if (reader.busy) return control('Stop', () => reader.stop());
  if (finished) return control('Look for newer', backwards ? again : () => reader.more());
  return [
    control(backwards ? 'Read older' : 'Read on', () => reader.more()),
    filtered && control(backwards ? 'Search to the start' : 'Search to the end', () => reader.more(Infinity)),
  ];
}

/**
 * @param {Reader} reader
 * @param {() => void} again It starts the reading afresh.
 */
export function recordsView(reader, again) {
  const { page, error, tailing } = reader;
  if (!page) return error ? errorState(error, again) : card(null, loading());
  return [
    Boolean(error) && notice('bad', messageOf(error)),
    leftOut(page.unavailable),
    skippedNotice(reader),
    h('section.card.records',
      tailing && h('div.card-head', h('span.muted', summary(reader)), h('span', { role: 'status' }, tailState(reader))),
      reader.records.length ? recordsTable(reader) : nothing(reader),
      !tailing && h('div.pager', h('span.muted', { role: 'status' }, summary(reader)), controls(reader, again))),
  ];
}
