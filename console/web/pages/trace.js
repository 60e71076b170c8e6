// Requests as the brokers answer them.

import { request } from '../lib/api.js';
import { showDialog } from '../lib/dialog.js';
import { h, render } from '../lib/dom.js';
import { count, dateTime, duration, number, time } from '../lib/format.js';
import { remember } from '../lib/route.js';
import { badge, button, checkbox, empty, errorState, field, loading, pageHead, table } from '../lib/ui.js';
import { indentJSON } from './records-bytes.js';

// The page keeps this many requests, and draws them at most this often, in ms.
const maxShown = 200, pace = 250;

// Ids and offsets have 64 bits, more than a number holds. Those that would be rounded keep their digits.
const exact = (_, value, { source } = {}) => (source && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value);

/** batches yields the whole lines that have arrived. */
async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (rest + value).split('\n');
    rest = lines.pop();
    yield lines;
  }
}

function showEvent(line) {
  const e = JSON.parse(line, exact);
  const message = (title, body) => h('section.record-part', h('h3', title), body ? indentJSON(JSON.stringify(body)) : h('p.absent', 'None was sent.'));
  showDialog({
    title: `${e.api} v${e.version} on broker ${e.broker}`,
    wide: true,
    body: [h('p.muted', [dateTime(e.time), e.client_id, e.client, e.principal].filter(Boolean).join(' · ')),
      h('div.columns.messages', message('Request', e.request), message('Response', e.response))],
  });
}

const columns = [
  { title: 'Time', class: 'fit figures muted', cell: (e) => time(e.time) },
  { title: 'Broker', class: 'num fit', cell: (e) => e.broker },
  { title: 'Client', cell: (e) => h('span.clip', e.client_id) },
  { title: 'Request', class: 'nowrap', cell: (e) => [button(e.api, () => showEvent(e.line), { class: 'link', 'aria-haspopup': 'dialog' }), h('span.muted', ` v${e.version}`)] },
  { title: 'Topics', cell: (e) => h('span.clip', e.topics?.join(', ')) },
  { title: 'Took', class: 'num', cell: (e) => duration(e.duration_ms) },
  {
    title: 'Outcome',
    cell: (e) => h('div.row', e.errors?.map((name) => badge(name, 'bad')), e.closed && badge('closed', 'bad'), e.fault && badge(`fault ${e.fault}`, 'warn'),
      !e.errors && !e.closed && h('span.muted', 'OK')),
  },
];

export default function tracePage(root, { signal, query }) {
  const filter = (label, name) => field(label, h('input', { name, value: query.get(name), placeholder: 'Any', autocomplete: 'off', spellcheck: 'false' }));
  const form = h('form.row.fields', { onsubmit(event) { event.preventDefault(); clear(); follow(); } },
    filter('Client id', 'client_id'), filter('API', 'api'), filter('Topic', 'topic'), h('button', 'Filter'),
    checkbox('Between brokers too', { name: 'internal', value: 'true', checked: query.has('internal'), onchange: () => form.requestSubmit() }));
  const controls = h('div.row'), results = h('div.stack');
  let events = [], seen = 0, lost = 0, state, failure, stream, timer;

  function clear() {
    [events, seen, lost] = [[], 0, 0];
  }

  function draw() {
    clearTimeout(timer);
    timer = null;
    const running = state === 'Live' || state === 'Connecting';
    render(controls, badge(state, `dot ${{ Live: 'ok', Ended: 'bad' }[state] ?? ''}`),
      button(running ? 'Pause' : 'Resume', () => { if (running) pause(); else follow(); }), button('Clear', () => { clear(); draw(); }));
    const nothing = state === 'Connecting' ? loading()
      : state === 'Live' ? empty('Waiting for requests', 'Each appears once it is answered. The trace keeps nothing from before you opened it.')
        : empty('The trace is paused', 'Requests are not recorded until you resume it.');
    render(results, failure && errorState(failure, () => { follow(); }), (events.length > 0 || !failure) && h('section.card',
      events.length ? table('Requests', columns, events.toReversed(), (e) => e.id) : nothing,
      seen > 0 && h('div.pager.muted', seen > events.length && `The last ${events.length} of `, count(seen, 'request'), lost > 0 && `, and ${number(lost)} lost to slow reading`)));
  }

  function pause() {
    stream.abort();
    state = 'Paused';
    draw();
  }

  function take(lines) {
    for (const line of lines) {
      const event = { ...JSON.parse(line), line, id: ++seen };
      lost += event.lost ?? 0;
      events.push(event);
    }
    events = events.slice(-maxShown);
    timer ??= setTimeout(draw, pace);
  }

  async function follow() {
    stream?.abort();
    stream = new AbortController();
    const until = AbortSignal.any([signal, stream.signal]);
    const wanted = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
    remember(wanted);
    [state, failure] = ['Connecting', null];
    draw();
    let ending = new Error('the connection to kserve has ended: check that it is still running');
    try {
      const response = await request('GET', '/trace', { query: wanted, signal: until });
      state = 'Live';
      draw();
      for await (const lines of batches(response)) take(lines);
    } catch (error) {
      if (error.status) ending = error;
    }
    if (until.aborted) return;
    [state, failure] = ['Ended', ending];
    draw();
  }

  root.append(pageHead('Trace', 'Each request to this process’s brokers, newest first. Open one to see it decoded.', controls), form, results);
  follow();
}
