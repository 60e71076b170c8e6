// Throughput over the last two minutes. The server keeps only counters, so the rates are those that this tab has seen.

import { h } from '../lib/dom.js';
import { bytes, compact, unknown } from '../lib/format.js';

const span = 120_000;
// After a longer wait the tab was hidden or on another page, and the line has a gap.
const maxStep = 6000;

const measures = [
  { name: 'records_in', title: 'Records in', format: compact, least: 4 },
  { name: 'bytes_in', title: 'Bytes in', format: bytes, least: 1024 },
  { name: 'bytes_out', title: 'Bytes out', format: bytes, least: 1024 },
  { name: 'requests', title: 'Requests', format: compact, least: 4 },
];

let last = { at: -Infinity };
let steps = []; // {from, at, and each measure's rate between the two}

/** sample takes the brokers' counters. A broker adds nothing for a step in which it was silent or began to count anew. */
export function sample(brokers) {
  const at = Date.now();
  const counters = new Map(brokers.filter((b) => b.reachable).map((b) => [b.id, b]));
  if (at > last.at && at - last.at <= maxStep) {
    const growth = (name) => [...counters.values()].reduce((sum, b) => sum + Math.max(0, b[name] - (last.counters.get(b.id) ?? b)[name]), 0);
    steps.push({ from: last.at, at, ...Object.fromEntries(measures.map(({ name }) => [name, growth(name) * 1000 / (at - last.at)])) });
  }
  steps = steps.filter((s) => s.from >= at - span);
  last = { at, counters };
}

function chart({ name, title, format, least }) {
  const perSecond = (rate) => `${format(Math.round(rate * 10) / 10)}/s`;
  const peak = Math.max(0, ...steps.map((s) => s[name]));
  const x = (at) => (100 - (last.at - at) * 100 / span).toFixed(2);
  const y = (s) => (100 - s[name] * 95 / Math.max(peak, least)).toFixed(2);
  const runs = [];
  for (const [i, s] of steps.entries()) {
    if (s.from !== steps[i - 1]?.at) runs.push({ from: x(s.from), points: `${x(s.from)},${y(s)}` });
    runs.at(-1).points += ` ${x(s.at)},${y(s)}`;
  }
  const now = steps.at(-1);
  return h('figure.card.chart',
    h('figcaption', h('span.muted', title), h('strong', now?.at === last.at ? perSecond(now[name]) : unknown)),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true },
      h('path.area', { d: runs.map((r) => `M${r.from},100 ${r.points}V100z`).join('') }),
      h('path.curve', { d: runs.map((r) => `M${r.points}`).join('') })),
    h('div.chart-foot', h('span', 'Last 2 min'), h('span', `Peak ${perSecond(peak)}`)));
}

export const charts = () => h('div.columns.charts', measures.map(chart));
