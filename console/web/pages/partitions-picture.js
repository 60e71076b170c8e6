// The picture of a partition: a bar for each replica up to its log end, and the high watermark across them.

import { h } from '../lib/dom.js';
import { number, unknown } from '../lib/format.js';
import { badge } from '../lib/ui.js';

// On the shortest axis each record is a cell of its own.
const minSpan = 40;

const faultNames = { hold: 'Held back', kill: 'Killed', stop: 'Stopped', pause: 'Paused', cut: 'Cut off', 'cut-clients': 'No clients', 'fill-disk': 'Disk full' };

/**
 * axis picks the offsets to show. It looks at the end of the log, where replicas differ: on the scale of a million
 * records, a lag of five could not be seen. It moves in steps, so that bars grow while the scale stands still.
 */
function axis(p) {
  const known = (offsets) => (offsets.some((n) => n >= 0) ? offsets.filter((n) => n >= 0) : [0]);
  const ends = known([p.high_watermark, ...p.replicas.map((r) => r.log_end)]);
  const start = Math.min(...known([p.log_start, ...p.replicas.map((r) => r.log_start)]));
  const top = Math.max(...ends);
  let span = minSpan;
  while (span * 0.75 < top - Math.min(...ends)) span *= 2;
  const step = span / 4;
  const from = Math.max(start, Math.ceil((top + 1) / step) * step - span);
  return { from, span, cut: from > start, share: (offset) => Math.max(0, Math.min(1, (offset - from) / span)) };
}

function role(replica) {
  if (replica.leader) return badge('Leader', 'leader');
  return replica.in_sync ? badge('In sync', 'ok') : badge('Out of sync', 'warn');
}

function row(p, replica, { share }, buttons) {
  const { broker, log_end: end, lag, faults } = replica;
  const trouble = faults.length ? faultNames[faults.at(-1).kind] : !replica.reachable && 'No answer';
  const committed = p.high_watermark < 0 ? end : Math.min(end, p.high_watermark);
  return h('div.replica', { key: broker, role: 'group', 'aria-label': `Broker ${broker}`, class: (!replica.in_sync || p.high_watermark < 0) && 'out' },
    h('div.replica-name', h('strong', `Broker ${broker}`), role(replica)),
    h('div.track', { style: { '--end': share(end), '--committed-share': share(committed) } },
      h('div.cells', h('div.bar.pending'), h('div.bar.committed')),
      trouble && badge(trouble, 'bad')),
    h('div.replica-end', h('span.unseen', 'Log end '), h('strong', number(end)), lag > 0 && h('span.muted', ` ${number(lag)} behind`)),
    h('div.row.end.replica-buttons', buttons(replica)));
}

/** picture draws a partition whose replicas carry their brokers' `faults`. buttons(replica) go at the end of its row. */
export function picture(p, buttons) {
  const scale = axis(p);
  const mark = scale.share(p.high_watermark);
  const known = p.high_watermark >= 0;
  const classes = [scale.span === minSpan && 'celled', scale.cut && 'cut', known && 'marked'].filter(Boolean).join(' ');
  return h('figure.picture', { class: classes, style: { '--mark': mark, '--cells': minSpan } },
    h('div.picture-head',
      h('div.ruler', h('span.watermark', `High watermark ${known ? number(p.high_watermark) : unknown}`)),
      h('div.replica-end.muted', { 'aria-hidden': true }, 'Log end')),
    p.replicas.map((replica) => row(p, replica, scale, buttons)),
    h('div.picture-foot', { 'aria-hidden': true },
      h('div.ruler', [0, 1, 2, 3, 4].map((i) => h('span.tick', { style: { '--at': i / 4 } }, number(scale.from + scale.span * i / 4))))));
}

export function legend() {
  const entry = (kind, text) => h('li', h('span.swatch', { class: kind }), text);
  return h('ul.legend', { 'aria-label': 'Legend' },
    entry('committed', 'Committed: consumers can read it'), entry('pending', 'Written, but not committed'), entry('out', 'Copy that is out of sync'));
}
