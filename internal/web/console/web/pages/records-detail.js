// One record in full.

import { api, request } from '../lib/api.js';
import { showDialog } from '../lib/dialog.js';
import { h, render } from '../lib/dom.js';
import { messageOf } from '../lib/errors.js';
import { bytes, dateTime, number } from '../lib/format.js';
import { userText } from '../lib/text.js';
import { button, notice, table, toast } from '../lib/ui.js';
import { preview, textOf, whole } from './records-bytes.js';

/** @typedef {{topic: string, partition: number, offset: number, checksum: string}} Address */
/** @typedef {(field: string, name: string) => Child} DownloadButton It takes the end of a field's route, and its name in words. */

const recordRoute = '/topics/{topic}/partitions/{partition}/records/{offset}';
const maxHeaderName = 1024;
const maxHeaderText = 4096;

/** @type {Record<string, {label: string, tone: Tone, meaning: string} | undefined>} */
const fates = {
  aborted: { label: 'aborted', tone: 'bad', meaning: 'Its transaction was aborted. Consumers with read_committed skip it.' },
  open: {
    label: 'open transaction',
    tone: 'warn',
    meaning: 'Its transaction had not ended when it was read. Consumers with read_committed wait before it.',
  },
  committed: { label: 'committed', tone: 'ok', meaning: 'Its transaction was committed.' },
};

/**
 * fate marks a record that is part of a transaction.
 * @param {{transaction?: string}} record
 */
export function fate({ transaction = '' }) {
  const known = fates[transaction];
  return known && h('span.badge', { class: known.tone, title: known.meaning }, known.label);
}

/**
 * download fetches a field and saves it. A plain link could not carry the token.
 * @param {Address} address
 * @param {string} field
 */
async function download(address, field) {
  const response = await request('GET', `${recordRoute}/${field}`, { query: address });
  const content = await response.blob().catch(() => {
    throw new Error('it broke off before the end: try again');
  });
  const url = URL.createObjectURL(content);
  const name = /filename="?([^"]+)/.exec(response.headers.get('Content-Disposition') ?? '')?.[1];
  h('a', { href: url, download: name ?? 'record.bin' }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * part shows the key or the value.
 * @param {string} title
 * @param {Schemas['RecordBytes'] | null} data
 * @param {Child} download
 */
function part(title, data, download) {
  const { format, element, cut } = whole(data);
  const shown = h('div', element);
  let asWritten = false;
  const toggle = button('Show as written', () => {
    asWritten = !asWritten;
    shown.replaceChildren(whole(data, asWritten).element);
    toggle.textContent = asWritten ? 'Indent' : 'Show as written';
  }, { class: 'small' });
  const about = format && `${format}, ${bytes(data?.size)}${cut ? ', of which this is the start' : ''}`;
  return h('section.record-part',
    h('div.row', h('h3', title), h('span.muted.grow', about), format === 'JSON' && toggle, format && download),
    shown);
}

/** @param {Schemas['RecordHeader']} header */
function headerName({ key, key_hex: hex }) {
  if (hex) return preview({ size: hex.length / 2, truncated: false, hex });
  return key ? userText(key, { most: maxHeaderName }) : h('span.absent', 'empty');
}

/** @param {Schemas['RecordHeader']} header */
function headerValue({ value }) {
  return value?.text ? userText(textOf(value), { block: true, most: maxHeaderText }) : preview(value);
}

/**
 * @param {Schemas['Record']} record
 * @param {DownloadButton} downloadButton
 */
function headers({ headers: shown, header_count: total }, downloadButton) {
  /** @type {Column<Schemas['RecordHeader'] & {index: number}>[]} */
  const columns = [
    { title: 'Name', class: 'mono wrap', cell: headerName },
    { title: 'Value', class: 'mono wrap header-value', cell: headerValue },
    { title: 'Size', class: 'num fit muted', cell: ({ value }) => value && bytes(value.size) },
    { class: 'fit', cell: ({ value, index }) => Boolean(value?.size) && downloadButton(`headers/${index}`, `header ${index + 1}`) },
  ];
  return total > 0 && h('section.record-part',
    h('div.row', h('h3', 'Headers'), shown.length < total && h('span.muted', `the first ${number(shown.length)} of ${number(total)}`)),
    h('div.card', table('Headers', columns, shown.map((header, index) => ({ ...header, index })))));
}

/**
 * @param {Schemas['Record']} record
 * @param {DownloadButton} downloadButton
 */
function view(record, downloadButton) {
  const transaction = fates[record.transaction ?? ''];
  return h('div.stack',
    h('p.muted', record.timestamp ? dateTime(record.timestamp) : 'No timestamp'),
    transaction && notice(transaction.tone, transaction.meaning),
    part('Key', record.key, downloadButton('key', 'the key')),
    part('Value', record.value, downloadButton('value', 'the value')),
    headers(record, downloadButton));
}

/** @param {Schemas['Record']} record */
function isCut(record) {
  const fields = [record.key, record.value, ...record.headers.map((header) => header.value)];
  return fields.some((field) => field?.truncated) || record.headers.length < record.header_count;
}

/**
 * showRecord opens at once with what the list has of a record, and fetches more if that is not all.
 * @param {string} topic
 * @param {Schemas['Record']} record
 */
export async function showRecord(topic, record) {
  const { partition, offset, checksum } = record;
  // With the checksum, the server refuses to answer with another record that has taken the offset.
  const address = { topic, partition, offset, checksum };
  const failure = h('div.failure', { role: 'alert' });

  /** @param {string} text */
  function complain(text) {
    if (!failure.isConnected) toast(text, 'bad'); // the dialog has been closed meanwhile
    render(failure, notice('bad', text));
    failure.scrollIntoView({ block: 'nearest' });
  }

  /** @type {DownloadButton} */
  const downloadButton = (field, name) => button('Download', () => {
    render(failure);
    return download(address, field).catch((error) => complain(`The download of ${name} has failed. ${messageOf(error)}`));
  }, { class: 'small', 'aria-label': `Download ${name}` });

  const listed = view(record, downloadButton);
  showDialog({ title: `Partition ${partition}, offset ${number(offset)}`, body: [listed, failure], wide: true });
  if (!isCut(record)) return;
  try {
    listed.replaceWith(view(await api.get(recordRoute, address), downloadButton));
  } catch (error) {
    render(failure, notice('warn', `The rest cannot be read. ${messageOf(error)}`));
  }
}
