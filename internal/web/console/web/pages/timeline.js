// Elections, ISR changes and brokers coming and going, newest first, and the gaps in which this process saw nothing.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, dateTime, time } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember, topicHref } from '../lib/route.js';
import { badge, card, empty, notice, pageHead, pager, searchBox, table } from '../lib/ui.js';

/** @typedef {Schemas['TimelineEvent']} TimelineEvent */

const limit = 100;

/** @type {Record<string, [string, Tone]>} */
const kinds = {
  election: ['election', 'info'],
  offline: ['offline', 'bad'],
  'isr-shrink': ['ISR shrank', 'warn'],
  'isr-grow': ['ISR grew', 'ok'],
  controller: ['controller', 'info'],
  gap: ['gap', 'warn'],
};

/**
 * The elections that chose a replica which was not known to hold every committed record.
 * @type {Record<string, [string, Tone]>}
 */
const elections = {
  recovery: ['recovery', 'warn'],
  'unclean-recovery': ['unclean recovery', 'bad'],
  unclean: ['unclean election', 'bad'],
};

/** @param {TimelineEvent} event */
function kindOf(event) {
  const [label, tone] = elections[event.election ?? ''] ?? kinds[event.kind] ?? [event.kind];
  return badge(label, tone);
}

/** @param {string} when */
const moment = (when) => h('time', { datetime: when, title: dateTime(when) }, time(when));

/** @param {TimelineEvent} event */
const isOpenGap = (event) => event.kind === 'gap' && !event.until;

/** @param {TimelineEvent} event */
function timeOf(event) {
  if (isOpenGap(event)) return ['since ', moment(event.time)];
  if (event.until) return [moment(event.time), h('div', 'to ', moment(event.until))];
  return [event.late && 'before ', moment(event.time)];
}

/** @param {TimelineEvent} event */
function ageOf(event) {
  if (isOpenGap(event)) return 'ongoing';
  return event.late ? ago(null) : ago(event.until ?? event.time);
}

/** @type {Column<TimelineEvent>[]} */
const columns = [
  { title: 'Time', class: 'fit figures', cell: timeOf },
  { title: 'Kind', class: 'fit', cell: kindOf },
  { title: 'What happened', class: 'prose', cell: (e) => e.text },
  { title: 'Topic', cell: (e) => e.topic && h('a.clip', { href: topicHref(e.topic) }, e.topic) },
  { title: 'Age', class: 'num muted', cell: ageOf },
];

/** @param {string} topic */
function nothing(topic) {
  if (topic) return empty('Nothing has happened to this topic', 'Give its whole name. Its elections and ISR changes appear here.');
  return empty('Nothing has happened yet', 'Elections and ISR changes appear here.', h('a', { href: href('/faults') }, 'Cause some'));
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function timelinePage(root, { signal, query }) {
  let topic = query.get('topic') ?? '';
  let offset = 0;

  /** @param {number} to */
  function turn(to) {
    offset = to;
    timeline.refresh();
  }

  /** @param {string} text */
  function search(text) {
    topic = text;
    remember({ topic });
    turn(0);
  }

  /** @param {Schemas['EventList']} list */
  function view({ events, total, incomplete }) {
    const gapElsewhere = incomplete && !events.some((e) => e.kind === 'gap');
    return h('div',
      gapElsewhere && notice('warn', 'Events may be missing: another page of this timeline has a gap.'),
      card(null, events.length ? table('Events', columns, events, (e) => e.id) : nothing(topic), pager({ offset, limit, total }, turn)));
  }

  const timeline = live(signal, (round) => api.get('/events', { topic: topic || null, offset, limit }, round), view, 1000);
  const about = 'Elections, ISR changes and brokers coming and going, since this process started.';
  root.append(pageHead('Timeline', about, searchBox('Only this topic', topic, search)), timeline);
}
