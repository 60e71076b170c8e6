// Requests as the brokers answer them.

import { showDialog, valuesOf } from '../lib/dialog.js';
import { h, render } from '../lib/dom.js';
import { messageOf, statusOf } from '../lib/errors.js';
import { count, dateTime, duration, number, time } from '../lib/format.js';
import { remember } from '../lib/route.js';
import { followTrace } from '../lib/stream.js';
import { userText } from '../lib/text.js';
import { badge, button, checkbox, empty, errorState, field, loading, notice, pageHead, table } from '../lib/ui.js';
import { indentJSON } from './records-bytes.js';

/** @typedef {Schemas['Event'] & {id: number, line: string}} Traced */
/** @typedef {{from: string, to: string}} Gap A Gap is a time in which the page got no requests. */
/** @typedef {{gap?: Gap, events: Traced[]}} Stretch A Stretch is the requests that have followed a gap, oldest first. */
/** @typedef {'Connecting' | 'Live' | 'Reconnecting' | 'Paused' | 'Ended'} State */

// The page keeps this many requests, and this many gaps between them.
const maxShown = 200;
const maxGaps = 20;

/** @type {Partial<Record<State, Tone>>} */
const tones = { Live: 'ok', Reconnecting: 'warn', Ended: 'bad' };

/**
 * Ids and offsets have 64 bits, more than a number holds. Those that would be rounded keep their digits.
 * @param {string} _
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function exact(_, value, { source } = {}) {
  const { rawJSON } = /** @type {JSON & {rawJSON: (text: string) => unknown}} */ (JSON);
  return source && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(source) : value;
}

/** @param {Traced} event */
function showEvent({ line }) {
  /** @type {Schemas['Event']} */
  const e = JSON.parse(line, exact);
  /** @type {(title: string, body?: object) => Child} */
  const message = (title, body) =>
    h('section.record-part', h('h3', title), body ? indentJSON(JSON.stringify(body)) : h('p.absent', 'None was sent.'));
  const facts = [dateTime(e.time), e.client_id, e.client, e.principal].filter(Boolean);
  showDialog({
    title: `${e.api} v${e.version} on broker ${e.broker}`,
    wide: true,
    body: [
      h('p.muted', facts.map((fact, i) => [i > 0 && ' · ', userText(fact)])),
      h('div.columns.messages', message('Request', e.request), message('Response', e.response)),
    ],
  });
}

/** @param {Traced} event */
function outcome({ errors = [], normal_steps: steps = [], closed, fault }) {
  const failures = errors.filter((name) => !steps.includes(name));
  return h('div.row',
    failures.length === 0 && !closed && h('span.muted', 'OK'),
    failures.map((name) => badge(name, 'bad')),
    steps.map((name) => h('span.note', { title: 'A normal step of the protocol' }, name)),
    closed && badge('closed', 'bad'),
    fault ? badge(`fault ${fault}`, 'warn') : null);
}

/** @type {Column<Traced>[]} */
const columns = [
  { title: 'Time', class: 'fit figures muted', cell: (e) => time(e.time) },
  { title: 'Broker', class: 'num fit', cell: (e) => e.broker },
  { title: 'Client', cell: (e) => h('span.clip', userText(e.client_id)) },
  {
    title: 'Request',
    class: 'nowrap',
    cell: (e) => [button(e.api, () => showEvent(e), { class: 'link', 'aria-haspopup': 'dialog' }), h('span.muted', ` v${e.version}`)],
  },
  { title: 'Topics', cell: (e) => h('span.clip', userText(e.topics?.join(', ') ?? '')) },
  { title: 'Took', class: 'num', cell: (e) => duration(e.duration_ms) },
  { title: 'Outcome', cell: outcome },
];

/** A Log holds what the page has seen of a trace. */
class Log {
  /** @type {Stretch[]} */
  stretches = [{ events: [] }];
  seen = 0;
  lost = 0;

  /** @param {string[]} lines */
  add(lines) {
    const { events } = this.stretches[this.stretches.length - 1];
    for (const line of lines) {
      /** @type {Traced} */
      const event = { ...JSON.parse(line), line, id: ++this.seen };
      this.lost += event.lost ?? 0;
      events.push(event);
    }
    while (this.shown > maxShown) {
      const [oldest] = this.stretches;
      oldest.events.splice(0, this.shown - maxShown);
      oldest.gap = undefined;
      if (oldest.events.length === 0) this.stretches.shift();
    }
  }

  /** @param {Gap} gap */
  interrupt(gap) {
    this.stretches = [...this.stretches.slice(-maxGaps), { gap, events: [] }];
  }

  get shown() {
    return this.stretches.reduce((sum, { events }) => sum + events.length, 0);
  }

  view() {
    const stretches = this.stretches.toReversed().map(({ gap, events }) => [
      events.length > 0 && h('section.card', table('Requests', columns, events.toReversed(), (e) => e.id, showEvent)),
      gap && notice('warn', `The trace was interrupted. Any requests from ${time(gap.from)} to ${time(gap.to)} are missing here.`),
    ]);
    return [stretches, this.seen > 0 && h('p.muted', this.seen > this.shown && `The last ${this.shown} of `, count(this.seen, 'request'),
      this.lost > 0 && `, and ${number(this.lost)} lost to slow reading`)];
  }
}

/** @param {State} state */
function nothing(state) {
  if (state === 'Connecting') return loading();
  if (state === 'Paused') return empty('The trace is paused', 'Requests are not recorded until you resume it.');
  return empty('Waiting for requests', 'Each appears once it is answered. The trace keeps nothing from before you opened it.');
}

/**
 * @param {URLSearchParams} query
 * @param {() => void} apply
 */
function filterForm(query, apply) {
  /** @type {(label: string, name: string) => Child} */
  const text = (label, name) =>
    field(label, h('input', { name, value: query.get(name), placeholder: 'Any', autocomplete: 'off', spellcheck: 'false' }));
  /** @type {(label: string, name: string) => Child} */
  const flag = (label, name) => checkbox(label, { name, value: 'true', checked: query.get(name) === 'true', onchange: apply });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    apply();
  }

  return h('form.row.fields', { onsubmit },
    text('Client id', 'client_id'), text('API', 'api'), text('Topic', 'topic'), h('button', 'Filter'),
    flag('Errors only', 'errors'), flag('Between brokers too', 'internal'));
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function tracePage(root, { signal, query }) {
  const form = filterForm(query, () => {
    log = new Log();
    lastHeard = '';
    follow();
  });
  const controls = h('div.row');
  const results = h('div.stack');
  let log = new Log();
  let following = new AbortController();
  /** @type {State} */
  let state = 'Connecting';
  /** @type {unknown} */
  let failure = null;
  // A gap begins when the trace was last known to be whole.
  let lastHeard = '';

  function draw() {
    const running = state !== 'Paused' && state !== 'Ended';
    render(controls,
      badge(state, `dot ${tones[state] ?? ''}`),
      button(running ? 'Pause' : 'Resume', running ? pause : follow),
      button('Clear', clear));
    render(results,
      state === 'Ended' && errorState(failure, follow),
      // The banner above the page already tells of a server that does not answer.
      state === 'Reconnecting' && statusOf(failure) !== 0 && notice('warn', `${messageOf(failure)} This page keeps trying.`),
      log.shown === 0 && state !== 'Ended' && state !== 'Reconnecting' && h('section.card', nothing(state)),
      log.view());
  }

  /** @param {State} next */
  function enter(next) {
    state = next;
    draw();
  }

  function clear() {
    log = new Log();
    draw();
  }

  function pause() {
    following.abort();
    enter('Paused');
  }

  /**
   * @param {string[]} lines
   * @param {boolean} resumed
   * @param {string} upTo
   */
  function took(lines, resumed, upTo) {
    const interrupted = lastHeard !== '' && (resumed || state !== 'Live');
    if (interrupted) log.interrupt({ from: lastHeard, to: new Date().toISOString() });
    lastHeard = upTo;
    log.add(lines);
    if (interrupted || lines.length > 0 || state !== 'Live') enter('Live');
  }

  /**
   * @param {unknown} error
   * @param {boolean} retrying
   */
  function failed(error, retrying) {
    failure = error;
    enter(retrying ? 'Reconnecting' : 'Ended');
  }

  function follow() {
    following.abort();
    following = new AbortController();
    // A field that looks empty is left out. The server drops the white space around the others.
    const filter = Object.fromEntries(Object.entries(valuesOf(form)).filter(([, value]) => value.trim()));
    remember(filter);
    enter('Connecting');
    followTrace(AbortSignal.any([signal, following.signal]), filter, { took, failed });
  }

  const about = 'Each request to this process’s brokers, newest first. Open one to see it decoded.';
  root.append(pageHead('Trace', about, controls), form, results);
  follow();
}
