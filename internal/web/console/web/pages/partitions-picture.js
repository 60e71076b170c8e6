// The picture of a partition: a bar for each replica up to its log end, and the high watermark across them.

import { h } from '../lib/dom.js';
import { isKnown, number } from '../lib/format.js';
import { badge } from '../lib/ui.js';
import { awaited, brokerNames, troubleLabel } from './partitions-words.js';

/** @import { Partition, Replica } from './partitions-words.js' */

// On the shortest axis each offset is a cell of its own.
const minSpan = 40;

/** @param {Figure[]} offsets */
const knownOrZero = (offsets) => (offsets.some(isKnown) ? offsets.filter(isKnown) : [0]);

/**
 * axis picks the offsets to show. It looks at the end of the log, where replicas differ: on the scale of a million
 * offsets, a lag of five could not be seen. It moves in steps, so that bars grow while the scale stands still.
 * @param {Partition} p
 */
function axis(p) {
  const ends = knownOrZero([p.high_watermark, ...p.replicas.map((r) => r.log_end)]);
  const start = Math.min(...knownOrZero([p.log_start, ...p.replicas.map((r) => r.log_start)]));
  const top = Math.max(...ends);
  let span = minSpan;
  while (span * 0.75 < top - Math.min(...ends)) span *= 2;
  const step = span / 4;
  const from = Math.max(start, Math.ceil((top + 1) / step) * step - span);
  /** @param {Figure} offset */
  const share = (offset) => (isKnown(offset) ? Math.max(0, Math.min(1, (offset - from) / span)) : 0);
  return { from, span, cut: from > start, share };
}

/**
 * role is grey for a replica that does not answer, since the metadata may be out of date about it.
 * @param {Replica} replica
 * @param {boolean} isAwaited
 */
function role(replica, isAwaited) {
  if (replica.leader) return badge('Leader', replica.reachable && 'leader');
  if (!replica.in_sync) return badge('Out of sync', 'warn');
  return badge('In sync', isAwaited ? 'warn' : replica.reachable && 'ok');
}

/**
 * @param {Partition} p
 * @param {Replica} replica
 * @param {(offset: Figure) => number} share
 * @param {Child} buttons
 */
function row(p, replica, share, buttons) {
  const { broker, log_end: end, lag } = replica;
  const isAwaited = awaited(p).includes(replica);
  const trouble = troubleLabel(replica);
  const committed = Math.min(share(end), share(p.high_watermark ?? end));
  const out = !replica.in_sync || !isKnown(p.high_watermark);
  return h('div.replica', { key: broker, role: 'group', 'aria-label': `Broker ${broker}`, class: out && 'out' },
    h('div.replica-name', h('strong', `Broker ${broker}`), role(replica, isAwaited)),
    h('div.track', { style: { '--end': share(end), '--committed-share': committed } },
      h('div.cells', h('div.bar.pending'), h('div.bar.committed'))),
    h('div.replica-end',
      h('span.unseen', 'Log end '), h('strong', number(end)),
      isKnown(lag) && lag > 0 && h('span.muted', ` (${number(lag)} behind)`)),
    h('div.replica-trouble', trouble ? badge(trouble, 'bad') : isAwaited && badge('Awaited', 'warn')),
    h('div.row.end.replica-buttons', buttons));
}

/**
 * picture draws a partition. buttons(replica) go at the end of a replica's row.
 * @param {Partition} p
 * @param {(replica: Replica) => Child} buttons
 */
export function picture(p, buttons) {
  const { from, span, cut, share } = axis(p);
  const followers = awaited(p);
  const classes = [span === minSpan && 'celled', cut && 'cut', isKnown(p.high_watermark) && 'marked'].filter(Boolean).join(' ');
  const ticks = [0, 1, 2, 3, 4].map((i) => h('span.tick', { style: { '--at': i / 4 } }, number(from + span * i / 4)));
  return h('figure.picture', { class: classes, style: { '--mark': share(p.high_watermark), '--cells': minSpan } },
    h('div.picture-head',
      h('div.ruler', h('span.watermark',
        `High watermark ${number(p.high_watermark)}`, followers.length > 0 && ` waits for ${brokerNames(followers)}`)),
      h('div.replica-end.muted', { 'aria-hidden': true }, 'Log end')),
    p.replicas.map((replica) => row(p, replica, share, buttons(replica))),
    h('div.picture-foot', { 'aria-hidden': true }, h('div.ruler', p.replicas.some((r) => isKnown(r.log_end)) && ticks)));
}

export function legend() {
  const entries = [
    ['committed', 'Committed: consumers can read it'],
    ['pending', 'Written, but not committed'],
    ['out', 'Copy that is out of sync'],
  ];
  return h('ul.legend', { 'aria-label': 'Legend' }, entries.map(([kind, text]) => h('li', h('span.swatch', { class: kind }), text)));
}
