// Reading a topic's records page by page, or as they arrive, and counting them.

import { api } from '../lib/api.js';
import { poll } from '../lib/live.js';
import { follow } from '../lib/stream.js';

/** @typedef {import('./records-form.js').Choices} Choices */

const pageSize = 50;
// The table holds this many records. Further ones push out those that were read first.
const maxShown = 250;
// A tail is not live while an answer takes longer than this, in ms.
const lateAfter = 2000;
// Records of open transactions are asked about this often, in ms.
const outcomePace = 1000;

/** @param {{partition: number, offset: number}} record */
export const placeOf = ({ partition, offset }) => `${partition}:${offset}`;

/** @param {Choices} choices */
function filterOf({ search, key, key_as: keyAs, header, header_value: headerValue }) {
  return {
    search: search || null,
    key: (keyAs !== 'hex' && key) || null,
    key_hex: (keyAs === 'hex' && key) || null,
    header: header || null,
    header_value: headerValue || null,
  };
}

/** @param {Choices} choices */
function startOf({ from, offset, time }) {
  if (from === 'offset') return { offset };
  return from === 'time' ? { time } : { from };
}

/**
 * joined appends newer records. An offset that comes again means that the log was truncated, and so the records that were
 * read from there on are gone.
 * @param {Schemas['Record'][]} older
 * @param {Schemas['Record'][]} newer
 */
function joined(older, newer) {
  const firstOffsets = new Map(newer.toReversed().map((record) => [record.partition, record.offset]));
  return [...older.filter((record) => record.offset < (firstOffsets.get(record.partition) ?? Infinity)), ...newer];
}

/** A Reader reads from where the form's choices say. From the latest records it goes backwards, unless it tails. */
export class Reader {
  /** @type {Schemas['Record'][]} The oldest is first. */
  records = [];
  /** @type {Schemas['RecordPage'] | null} The last answer. */
  page = null;
  /** @type {unknown} */
  error = null;
  // These count over all answers, whatever the table keeps.
  found = 0;
  scanned = 0;
  skipped = 0;
  // These are the states of a tail: its answer is overdue, or it has been refused.
  late = false;
  ended = false;

  /** @type {AbortController | null} It belongs to the read that is under way. */
  #reading = null;
  #signal;
  #changed;

  /**
   * @param {string} topic
   * @param {Choices} choices
   * @param {AbortSignal} signal
   * @param {() => void} changed It is called whenever there is something new to show.
   */
  constructor(topic, choices, signal, changed) {
    this.topic = topic;
    this.choices = choices;
    this.tailing = Boolean(choices.tail);
    this.backwards = choices.from === 'latest' && !this.tailing;
    this.filtered = Object.values(filterOf(choices)).some(Boolean);
    this.#signal = signal;
    this.#changed = changed;
  }

  get busy() {
    return this.#reading !== null;
  }

  /** finished says that every partition has been read to its end, or going backwards to its start. */
  get finished() {
    return Boolean(this.backwards ? this.page?.at_start : this.page?.at_end);
  }

  start() {
    poll(this.#signal, (signal) => this.#updateTransactions(signal), outcomePace);
    if (this.tailing) this.#tail();
    else this.more();
  }

  /** more reads until it has found so many further records, or all that can be read. That may take many calls. */
  async more(wanted = pageSize) {
    if (this.busy) return;
    this.#reading = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#reading.signal]);
    const goal = this.found + wanted;
    try {
      do {
        this.#changed();
        await this.#step(Math.min(goal - this.found, maxShown), signal);
      } while (this.found < goal && this.page?.remaining);
    } catch (error) {
      if (!signal.aborted) this.error = error;
    }
    this.#reading = null;
    this.#changed();
  }

  /** stop abandons the read under way. The cursor stays where the last answer left it. */
  stop() {
    this.#reading?.abort();
  }

  /**
   * @param {number} limit
   * @param {AbortSignal} signal
   */
  async #step(limit, signal) {
    const { topic, choices, backwards } = this;
    const start = this.page ? { [backwards ? 'before' : 'cursor']: this.page.cursor } : startOf(choices);
    const page = await api.get('/topics/{topic}/records',
      { topic, partition: choices.partition || null, limit, skip: this.tailing, ...start, ...filterOf(choices) }, signal);
    this.records = backwards ? [...page.records, ...this.records].slice(0, maxShown) : joined(this.records, page.records).slice(-maxShown);
    this.found += page.records.length;
    this.scanned += page.scanned;
    this.skipped += page.skipped;
    this.page = page;
    this.error = null;
  }

  // The page asks for the newest records only once it has drawn the last ones, so none queue up between it and the server.
  #tail() {
    const state = () => JSON.stringify([this.page?.cursor, this.page?.unavailable, this.finished, this.late, Boolean(this.error)]);
    return follow(this.#signal, async (signal) => {
      let shown = state();
      const overdue = setTimeout(() => {
        this.late = true;
        shown = state();
        this.#changed();
      }, lateAfter);
      const isFirstLook = !this.page && this.choices.from === 'latest';
      try {
        await this.#step(isFirstLook ? pageSize : maxShown, signal);
      } finally {
        clearTimeout(overdue);
        this.late = false;
      }
      if (state() !== shown) this.#changed();
    }, (error, retrying) => {
      this.error = error;
      this.ended = !retrying;
      this.#changed();
    });
  }

  /** @param {AbortSignal} signal */
  async #updateTransactions(signal) {
    const open = this.records.filter((record) => record.transaction === 'open');
    if (!open.length) return;
    const asked = { topic: this.topic, cursor: this.page?.cursor, records: open.map(placeOf).join(',') };
    // After a failure the marks stay as they were read, and the next round asks again.
    const answer = await api.get('/topics/{topic}/outcomes', asked, signal).catch(() => null);
    const outcomes = new Map(answer?.records.map((outcome) => [placeOf(outcome), outcome.transaction]));
    for (const record of open) record.transaction = outcomes.get(placeOf(record)) ?? 'open';
    if (open.some((record) => record.transaction !== 'open')) this.#changed();
  }
}
