// Throughput over the last two minutes. The server keeps only counters, so the rates are those that this tab has seen.

import { h } from '../lib/dom.js';
import { bytes, compact, figure, nameBrokers, unknown } from '../lib/format.js';

/** @typedef {Schemas['Broker']} Broker */
/** @typedef {'records_in' | 'bytes_in' | 'bytes_out' | 'requests'} Counter */
/** @typedef {{name: Counter, title: string, format: (n: number) => string, least: number}} Measure */
/**
 * A Step is the time between two samples. Its rates lack those of the missing brokers.
 * @typedef {{from: number, at: number, missing: number[], rates: Record<string, number>}} Step
 */

const span = 120_000;
// After a longer wait the tab was hidden or on another page, and the line has a gap.
const maxStep = 6000;

/** @type {Measure[]} */
const measures = [
  { name: 'records_in', title: 'Records in', format: compact, least: 4 },
  { name: 'bytes_in', title: 'Bytes in', format: bytes, least: 1024 },
  { name: 'bytes_out', title: 'Bytes out', format: bytes, least: 1024 },
  { name: 'requests', title: 'Requests', format: compact, least: 4 },
];

/** @type {{at: number, brokers: Map<number, Broker>}} */
let last = { at: -Infinity, brokers: new Map() };
/** @type {Step[]} */
let steps = [];

/**
 * ratesOf returns null unless both samples are of one run of the broker. It goes by the broker's clock, because an answer
 * that has waited for a silent broker is older than it seems.
 * @param {Broker | undefined} before
 * @param {Broker} now
 */
function ratesOf(before, now) {
  if (!before?.measured_at || !now.measured_at || before.run !== now.run) return null;
  const seconds = (Date.parse(now.measured_at) - Date.parse(before.measured_at)) / 1000;
  if (seconds <= 0) return null;
  return Object.fromEntries(measures.map(({ name }) => [name, (Number(now[name]) - Number(before[name])) / seconds]));
}

/**
 * sample takes the brokers' counters.
 * @param {Broker[]} brokers
 */
export function sample(brokers) {
  const at = Date.now();
  const measured = brokers.map((broker) => ({ broker, rates: ratesOf(last.brokers.get(broker.id), broker) }));
  const known = measured.map(({ rates }) => rates).filter((rates) => rates !== null);
  if (known.length && at > last.at && at - last.at <= maxStep) {
    // A broker that had stopped cleanly by the first sample, and has not started since, is known to have had no traffic.
    const idle = (/** @type {Broker} */ b) => b.state === 'stopped' && last.brokers.get(b.id)?.state === 'stopped';
    const missing = measured.filter(({ broker, rates }) => !rates && !idle(broker)).map(({ broker }) => broker.id);
    const sums = measures.map(({ name }) => [name, known.reduce((sum, rates) => sum + rates[name], 0)]);
    steps.push({ from: last.at, at, missing, rates: Object.fromEntries(sums) });
  }
  steps = steps.filter((s) => s.from >= at - span);
  last = { at, brokers: new Map(brokers.map((b) => [b.id, b])) };
}

/**
 * stretches groups the steps that follow each other without a gap.
 * @param {Step[]} some
 */
function stretches(some) {
  /** @type {Step[][]} */
  const all = [];
  for (const [i, step] of some.entries()) {
    if (step.from !== some[i - 1]?.at) all.push([]);
    all.at(-1)?.push(step);
  }
  return all;
}

const currentStep = () => steps.findLast((s) => s.at === last.at);

/** @param {Measure} measure */
function chart({ name, title, format, least }) {
  const perSecond = (/** @type {number} */ rate) => `${format(Math.round(rate * 10) / 10)}/s`;
  const whole = steps.filter((s) => !s.missing.length);
  // A partial rate of zero says nothing, so it is not drawn.
  const partial = steps.filter((s) => s.missing.length && s.rates[name] > 0);
  const peak = Math.max(0, ...steps.map((s) => s.rates[name]));
  const x = (/** @type {number} */ at) => (100 - (last.at - at) * 100 / span).toFixed(2);
  const y = (/** @type {Step} */ s) => (100 - s.rates[name] * 95 / Math.max(peak, least)).toFixed(2);
  const points = (/** @type {Step[]} */ run) => `${x(run[0].from)},${y(run[0])} ${run.map((s) => `${x(s.at)},${y(s)}`).join(' ')}`;
  const line = (/** @type {Step[]} */ some) => stretches(some).map((run) => `M${points(run)}`).join('');
  const now = currentStep();
  return h('figure.card.chart',
    h('figcaption', h('span.muted', title), h('strong', now ? figure(now.rates[name], now.missing.length > 0, perSecond) : unknown)),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true },
      h('path.area', { d: stretches(whole).map((run) => `M${x(run[0].from)},100 ${points(run)}V100z`).join('') }),
      h('path.curve', { d: line(whole) }),
      h('path.curve.partial', { d: line(partial), 'stroke-dasharray': '2 4' })),
    h('div.chart-foot',
      h('span', 'Last 2 min'),
      h('span', `Peak ${steps.length ? figure(peak, whole.length < steps.length, perSecond) : unknown}`)));
}

export function charts() {
  const missing = currentStep()?.missing ?? [];
  return [
    h('div.columns.charts', measures.map(chart)),
    missing.length > 0 && h('p.muted', { key: 'missing' },
      `The traffic of ${nameBrokers(missing)} is not known. A dashed line is that of the others.`),
  ];
}
