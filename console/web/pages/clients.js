// Who is connected, with what software, and which errors they have been given.

import { api } from '../lib/api.js';
import { showDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { ago, count, dateTime, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember } from '../lib/route.js';
import { badge, button, card, empty, notice, pageHead, pager, searchBox, table } from '../lib/ui.js';

const limit = 50;

function showErrors(client) {
  showDialog({
    title: `Recent errors of ${client.client_id || client.host}`,
    wide: true,
    body: h('div.card', table('Errors', [
      { title: 'Last given', class: 'fit figures', cell: (e) => dateTime(e.time) },
      { title: 'Request', cell: (e) => e.api || h('span.absent', 'connection') },
      { title: 'Error', class: 'mono wrap', cell: (e) => e.error },
      { title: 'Times', class: 'num', cell: (e) => number(e.count) },
    ], client.errors)),
  });
}

function errors(client) {
  const [last] = client.errors ?? [];
  if (!last) return h('span.muted', 'None');
  return [
    button(h('span.clip', last.error), () => showErrors(client), { class: 'link error', 'aria-haspopup': 'dialog' }),
    h('p.note', ago(last.time), client.errors.length > 1 && `, and ${count(client.errors.length - 1, 'other')}`),
  ];
}

const columns = [
  {
    title: 'Client',
    cell: (c) => [c.client_id ? h('strong.clip', { title: c.client_id }, c.client_id) : h('span.absent', 'no id'),
      h('p.note.clip', [c.host, c.principal, c.listener].filter(Boolean).join(' · '))],
  },
  { title: 'Software', cell: (c) => [h('span.clip', c.software || unknown), h('p.note.clip', c.software_version)] },
  {
    title: 'Connections',
    class: 'nowrap',
    cell: (c) => [c.connections ? badge(`${number(c.connections)} open`, 'dot ok') : badge('gone'),
      h('p.note', `${c.brokers.length === 1 ? 'broker' : 'brokers'} ${c.brokers.join(', ')}`)],
  },
  { title: 'Requests', class: 'num', cell: (c) => [number(c.requests), c.requests > 0 && h('p.note', ago(c.last_request))] },
  { title: 'Recent errors', cell: errors },
  { class: 'fit', cell: (c) => c.client_id && h('a.button.small', { href: href('/trace', { client_id: c.client_id }), 'aria-label': `Trace ${c.client_id}` }, 'Trace') },
];

export default function clientsPage(root, { signal, query }) {
  let search = query.get('search') ?? '', offset = 0;
  const turn = (to) => { offset = to; list.refresh(); };
  const nothing = () => (search ? empty('No client matches', 'The search looks in ids, hosts, principals and software.')
    : empty('No clients yet', 'A producer, consumer or tool appears here as soon as it connects.', h('a', { href: href('/') }, 'See the brokers’ addresses')));
  const list = live(signal, (round) => api.get('/clients', { search: search || null, offset, limit }, round), ({ clients, total, incomplete }) => [
    incomplete && notice('warn', 'Some clients may be missing: a broker has not answered, or has too many to list.'),
    card(null, clients.length ? table('Clients', columns, clients, (c) => JSON.stringify([c.client_id, c.host, c.principal])) : nothing(),
      pager({ offset, limit, total }, turn)),
  ]);
  root.append(pageHead('Clients', 'Those that are connected, and those that have lately left.',
    searchBox('Search clients', search, (text) => { remember({ search: search = text }); turn(0); })), list);
}
