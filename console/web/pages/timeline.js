// Elections, ISR changes and brokers coming and going, newest first.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, dateTime, time } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember, topicHref } from '../lib/route.js';
import { badge, card, empty, pageHead, pager, searchBox, table } from '../lib/ui.js';

const limit = 100;
const kinds = {
  election: ['election', 'info'],
  offline: ['offline', 'bad'],
  'isr-shrink': ['ISR shrank', 'warn'],
  'isr-grow': ['ISR grew', 'ok'],
  controller: ['controller', 'info'],
};

const columns = [
  { title: 'Time', class: 'fit figures', cell: (e) => h('time', { datetime: e.time, title: dateTime(e.time) }, time(e.time)) },
  { title: 'Kind', class: 'fit', cell: (e) => badge(...kinds[e.kind] ?? [e.kind]) },
  { title: 'What happened', class: 'prose', cell: (e) => e.text },
  { title: 'Topic', cell: (e) => e.topic && h('a.clip', { href: topicHref(e.topic) }, e.topic) },
  { title: 'Age', class: 'num muted', cell: (e) => ago(e.time) },
];

export default function timelinePage(root, { signal, query }) {
  let topic = query.get('topic') ?? '', offset = 0;
  const turn = (to) => { offset = to; timeline.refresh(); };
  const nothing = () => (topic ? empty('Nothing has happened to this topic', 'Give its whole name. Its elections and ISR changes appear here.')
    : empty('Nothing has happened yet', 'Elections and ISR changes appear here.', h('a', { href: href('/faults') }, 'Cause some')));
  const timeline = live(signal, (round) => api.get('/events', { topic: topic || null, offset, limit }, round), ({ events, total }) =>
    card(null, events.length ? table('Events', columns, events, (e) => e.id) : nothing(), pager({ offset, limit, total }, turn)), 1000);
  root.append(pageHead('Timeline', 'Elections, ISR changes and brokers coming and going, since this process started.',
    searchBox('Only this topic', topic, (text) => { remember({ topic: topic = text }); turn(0); })), timeline);
}
