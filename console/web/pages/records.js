// A topic's records: from a place or a time, searched, or as they arrive.

import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { bytes, count, dateTime, list, number, sentence, unknown } from '../lib/format.js';
import { path, remember } from '../lib/route.js';
import { button, card, checkbox, empty, errorState, field, loading, notice, select, table } from '../lib/ui.js';
import { preview } from './records-bytes.js';
import { fate, showRecord } from './records-detail.js';
import { produce } from './records-produce.js';

const pageSize = 50;
// The table holds this many records. Further ones push out those that were read first.
const maxShown = 250;
// The server reads no more partitions than this together.
const maxPartitions = 256;
// A tail draws at most this often, in ms, however fast records arrive.
const tailPace = 250;

const pause = (ms) => new Promise((resolve) => { setTimeout(resolve, ms); });

/** A Reader reads on from where a filter says, and calls changed() whenever there is something new to show. */
class Reader {
  records = [];
  unavailable = [];
  scanned = 0;

  constructor(topic, filter, signal, changed) {
    Object.assign(this, { topic, filter, signal, changed });
  }

  async #step(query) {
    const { partition, from, offset, time, search } = this.filter;
    const start = this.cursor ? { cursor: this.cursor } : { offset: { offset }, time: { time } }[from] ?? { from };
    const page = await api.get(path`/topics/${this.topic}/records`,
      { partition: partition || null, search: search || null, limit: pageSize, ...start, ...query }, this.signal);
    this.records = [...this.records, ...page.records].slice(-maxShown);
    this.scanned += page.scanned;
    Object.assign(this, { cursor: page.cursor, atEnd: page.at_end, unavailable: page.unavailable, error: null });
    return page.records.length;
  }

  /** more reads one page. A search takes as many calls as it needs to fill it. */
  async more() {
    this.busy = true;
    try {
      for (let found = 0; this.busy; this.changed()) {
        found += await this.#step({ limit: pageSize - found });
        this.busy &&= Boolean(this.filter.search) && found < pageSize && !this.atEnd;
      }
    } catch (error) {
      Object.assign(this, { error, busy: false });
      this.changed();
    }
  }

  /** tail reads until it is aborted or refused. It outlasts a failure that may pass. */
  async tail() {
    while (!this.signal.aborted) {
      try {
        await this.#step(this.cursor && { wait: true, limit: maxShown });
      } catch (error) {
        this.error = error;
      }
      this.changed();
      if ([400, 404].includes(this.error?.status)) return;
      await pause(this.error ? 2000 : tailPace);
    }
  }
}

function columns(topic) {
  const open = (r) => button(number(r.offset), () => { showRecord(topic, r); },
    { class: 'link', 'aria-label': `Open offset ${r.offset} of partition ${r.partition}` });
  return [
    { title: 'Partition', class: 'num fit', cell: (r) => r.partition },
    { title: 'Offset', class: 'num fit', cell: open },
    { title: 'Time', class: 'fit figures muted', cell: (r) => (r.timestamp ? dateTime(r.timestamp) : unknown) },
    { title: 'Key', class: 'record-key', cell: (r) => preview(r.key) },
    {
      title: 'Value',
      class: 'rest',
      cell: (r) => h('div.record-value', { class: r.transaction }, r.transaction !== 'committed' && fate(r), preview(r.value),
        r.header_count > 0 && h('span.badge', count(r.header_count, 'header'))),
    },
    { title: 'Size', class: 'num fit muted', cell: (r) => bytes(r.value?.size) },
  ];
}

function nothing({ filter, busy, atEnd, unavailable }) {
  if (filter.tail) return empty('Waiting for records', filter.search ? 'Those that match appear as they are committed.' : 'They appear as they are committed.');
  if (busy) return empty('Searching…');
  if (unavailable.length) return empty('No records can be shown');
  if (filter.search) return empty(atEnd ? 'No record matches' : 'No match so far', 'The search looks in keys, values and headers, in any letter case.');
  if (['offset', 'time'].includes(filter.from)) return empty(`No records from this ${filter.from} on`, 'Start earlier, or turn on the live tail to wait for some.');
  return empty('No records yet', 'A record shows once all in-sync replicas have it. Produce one to try it.');
}

function view(reader, again) {
  const { topic, filter, records, error, unavailable } = reader;
  if (!reader.cursor) return error ? errorState(error, again) : card(null, loading());
  const newestFirst = filter.tail || filter.from === 'latest';
  const summary = [
    `${count(records.length, 'record')}, ${newestFirst ? 'newest' : 'oldest'} first`,
    filter.search && `${number(reader.scanned)} searched`,
    filter.tail ? !reader.atEnd && 'catching up' : reader.atEnd && !newestFirst && 'end of the log',
  ];
  const onward = reader.busy ? button('Stop', () => { reader.busy = false; }, { class: 'small' })
    : button(reader.atEnd ? 'Look for newer' : 'Read on', () => { reader.more(); }, { class: 'small' });
  return [
    error && notice('bad', sentence(error.message)),
    unavailable.length > 0 && notice('warn',
      h('strong', `Left out: ${unavailable.length > 8 ? count(unavailable.length, 'partition') : list(unavailable.map((u) => `partition ${u.partition}`))}. `),
      sentence(unavailable[0].message)),
    h('section.card',
      records.length ? table('Records', columns(topic), newestFirst ? records.toReversed() : records, (r) => `${r.partition}/${r.offset}`) : nothing(reader),
      h('div.pager', h('span.muted', { role: filter.tail ? null : 'status' }, summary.filter(Boolean).join(' · ')),
        filter.tail ? h('span.badge.dot', { class: error ? 'bad' : 'ok' }, error ? 'Interrupted' : 'Live') : onward)),
  ];
}

function filterForm(query, partitions) {
  const together = partitions <= maxPartitions;
  const from = query.get('from') ?? ['offset', 'time'].find((name) => query.has(name)) ?? 'latest';
  return h('form.row.fields',
    field('Partition', h('input.short', {
      name: 'partition', type: 'number', min: 0, max: partitions - 1, required: !together,
      placeholder: together && 'All', value: query.get('partition') ?? (!together && '0'),
    })),
    field('Start at', select({ name: 'from', value: from }, [['latest', 'Latest'], ['earliest', 'Earliest'], ['offset', 'An offset'], ['time', 'A time']])),
    field('Offset', h('input.short', { name: 'offset', type: 'number', min: 0, required: true, value: query.get('offset') ?? 0 })),
    field('Time', h('input', {
      name: 'time', type: 'datetime-local', step: 1, required: true,
      value: dateTime(query.get('time') ?? Date.now() - 36e5).slice(0, 19).replace(' ', 'T'),
    })),
    field('Search', h('input', { name: 'search', type: 'search', placeholder: 'Key, value or header', spellcheck: 'false', value: query.get('search') })),
    h('button', 'Show'),
    checkbox('Live tail', { name: 'tail', checked: query.has('tail') }));
}

/** filterOf shows the fields that the form's choices call for, and returns its values unless one is invalid. */
function filterOf(form) {
  const { from, search, tail, offset, time } = form.elements;
  // A search reads forwards, so from the latest records it would miss all the others.
  if (search.value && from.value === 'latest' && !tail.checked) from.value = 'earliest';
  for (const input of [offset, time]) input.disabled = input.parentNode.hidden = from.value !== input.name;
  if (!form.reportValidity()) return null;
  const filter = Object.fromEntries(new FormData(form));
  if (filter.time) filter.time = new Date(filter.time).toISOString();
  return filter;
}

export default async function recordsPage(root, { signal, query, topic }) {
  let about;
  try {
    about = await api.get(path`/topics/${topic}`, {}, signal);
  } catch (error) {
    render(root, errorState(error, () => { render(root); return recordsPage(root, { signal, query, topic }); }));
    return;
  }
  const form = filterForm(query, about.partitions);
  const results = h('div.stack');
  let reading;

  function read() {
    const filter = filterOf(form);
    if (!filter) return;
    remember(filter);
    reading?.abort();
    reading = new AbortController();
    const until = AbortSignal.any([signal, reading.signal]);
    const reader = new Reader(topic, filter, until, () => until.aborted || render(results, view(reader, read)));
    reader.changed();
    if (filter.tail) reader.tail();
    else reader.more();
  }

  form.addEventListener('submit', (event) => { event.preventDefault(); read(); });
  // Typed fields wait for Enter or the button.
  form.addEventListener('change', ({ target }) => {
    if (target.name === 'tail' && target.checked) form.elements.from.value = 'latest';
    if (['from', 'tail'].includes(target.name)) read();
  });
  const write = async () => await produce(topic, about.partitions) && !form.elements.tail.checked && read();
  root.append(h('div.toolbar', form, !about.internal && button('Produce a record', write, { class: 'primary' })), results);
  read();
}
