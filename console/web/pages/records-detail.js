// One record in full.

import { api, request } from '../lib/api.js';
import { showDialog } from '../lib/dialog.js';
import { h, render } from '../lib/dom.js';
import { bytes, dateTime, number, sentence } from '../lib/format.js';
import { path } from '../lib/route.js';
import { button, notice, table } from '../lib/ui.js';
import { preview, whole } from './records-bytes.js';

const fates = {
  aborted: ['aborted', 'bad', 'Its transaction was aborted. Consumers with read_committed skip it.'],
  open: ['open transaction', 'warn', 'Its transaction had not ended when it was read. Consumers with read_committed wait before it.'],
  committed: ['committed', 'ok', 'Its transaction was committed.'],
};

/** fate marks a record that is part of a transaction. */
export function fate({ transaction }) {
  const [text, tone, title] = fates[transaction] ?? [];
  return text && h('span.badge', { class: tone, title }, text);
}

// A plain link could not carry the token.
async function download(address, name) {
  const url = URL.createObjectURL(await (await request('GET', `${address}/value`)).blob());
  h('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function part(title, data, action) {
  const { format, element, cut } = whole(data);
  return h('section.record-part',
    h('div.row', h('h3', title), h('span.muted.grow', format && `${format}, ${bytes(data.size)}`, cut && ', of which this is the start'), format && action),
    element);
}

function headers({ headers: shown, header_count: total }) {
  const columns = [
    { title: 'Name', class: 'mono wrap', cell: (header) => header.key.slice(0, 1024) },
    { title: 'Value', class: 'mono wrap', cell: ({ value }) => [value?.text?.slice(0, 4096) || preview(value), value?.size > (value?.hex ? 100 : 4096) && ` … ${bytes(value.size)}`] },
  ];
  return total > 0 && h('section.record-part',
    h('div.row', h('h3', 'Headers'), shown.length < total && h('span.muted', `the first ${number(shown.length)} of ${number(total)}`)),
    h('div.card', table('Headers', columns, shown)));
}

/** showRecord opens at once with what the list has of a record, and fetches more if that is not all. */
export async function showRecord(topic, record) {
  const { partition, offset } = record;
  const address = path`/topics/${topic}/partitions/${partition}/records/${offset}`;
  const body = h('div.stack');
  const draw = (r, error) => render(body,
    h('p.muted', r.timestamp ? dateTime(r.timestamp) : 'No timestamp'),
    r.transaction && notice(fates[r.transaction][1], fates[r.transaction][2]),
    part('Key', r.key),
    part('Value', r.value, button('Download', () => download(address, `${topic}-${partition}-${offset}.bin`), { class: 'small' })),
    headers(r),
    error && notice('warn', `The rest cannot be read. ${sentence(error.message)}`));
  draw(record);
  showDialog({ title: `Partition ${partition}, offset ${number(offset)}`, body, wide: true });
  const parts = [record.key, record.value, ...record.headers.map((header) => header.value)];
  if (parts.some((p) => p?.truncated) || record.headers.length < record.header_count) {
    await api.get(address).then(draw, (error) => draw(record, error));
  }
}
