// Who is connected, with what software, and which errors they have been given.

import { api } from '../lib/api.js';
import { showDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { ago, count, dateTime, figure, nameBrokers, number, time, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember } from '../lib/route.js';
import { userString, userText } from '../lib/text.js';
import { badge, button, card, empty, notice, pageHead, pager, searchBox, table } from '../lib/ui.js';
import { clientTabs } from './clients-metrics.js';

const limit = 50;

/**
 * subject names what an error is about, such as "topic orders, partition 3".
 * @param {Schemas['ClientError']} error
 * @returns {Child[]}
 */
function subject({ topic, partition, group, transactional_id: transaction, user }) {
  const parts = [
    user && ['user ', userText(user)],
    group && ['group ', userText(group)],
    transaction && ['transactional id ', userText(transaction)],
    topic && ['topic ', userText(topic)],
    partition !== undefined && `partition ${partition}`,
  ];
  return parts.filter(Boolean).map((part, i) => [i > 0 && ', ', part]);
}

/**
 * @param {Schemas['ClientError']} error
 * @returns {Child[]}
 */
function details(error) {
  const about = subject(error);
  return [about.length > 0 && h('p.note', about), error.message && h('p.note', userText(error.message))];
}

/** @type {Column<Schemas['ClientError']>[]} */
const errorColumns = [
  { title: 'Last given', class: 'fit figures', cell: (e) => dateTime(e.time) },
  { title: 'Request', cell: (e) => e.api || h('span.absent', 'connection') },
  { title: 'Error', class: 'wrap', cell: (e) => [h('span.mono', userText(e.error)), details(e)] },
  { title: 'Times', class: 'num', cell: (e) => number(e.count) },
];

/** @param {Schemas['Client']} client */
function showErrors(client) {
  showDialog({
    title: `Recent errors of ${userString(client.client_id || client.host)}`,
    wide: true,
    body: h('div.card', table('Errors', errorColumns, client.errors)),
  });
}

/**
 * @param {Schemas['Client']} client
 * @param {boolean} incomplete
 */
function lastError(client, incomplete) {
  const [last, ...others] = client.errors;
  if (!last) return h('span.muted', incomplete ? 'None known' : 'None');
  return [
    button(h('span.clip', userString(last.error)), () => showErrors(client), { class: 'link error', 'aria-haspopup': 'dialog' }),
    details(last),
    h('p.note', ago(last.time), others.length > 0 && `, and ${count(others.length, 'other')}`),
  ];
}

/**
 * @param {Schemas['Client']} client
 * @param {boolean} partial It may have connections to a broker that has not told of them.
 */
function connections(client, partial) {
  if (client.connections > 0) return badge(`${figure(client.connections, partial)} open`, 'dot ok');
  return badge(partial ? 'none known' : 'gone');
}

/** @param {Schemas['Client']} client */
function traceLink({ client_id: id }) {
  // An id that has been cut short would match no request.
  if (!id || id.endsWith('…')) return null;
  return h('a.button.small', { href: href('/trace', { client_id: id }), 'aria-label': `Trace ${userString(id)}` }, 'Trace');
}

/**
 * @param {Schemas['ClientList']} page
 * @returns {Column<Schemas['Client']>[]}
 */
function columns({ incomplete, gaps }) {
  const unheard = gaps.some((gap) => gap.reason !== 'restarted');
  return [
    {
      title: 'Client',
      cell: (c) => [
        c.client_id ? h('strong.clip', { title: userString(c.client_id) }, userText(c.client_id)) : h('span.absent', 'no id'),
        h('p.note.clip', userText([c.host, c.principal, c.listener].filter(Boolean).join(' · '))),
      ],
    },
    { title: 'Software', cell: (c) => [h('span.clip', userText(c.software || unknown)), h('p.note.clip', userText(c.software_version))] },
    { title: 'Connections', class: 'nowrap', cell: (c) => [connections(c, unheard), h('p.note', nameBrokers(c.brokers))] },
    { title: 'Requests', class: 'num', cell: (c) => [figure(c.requests, incomplete), c.requests > 0 && h('p.note', ago(c.last_request))] },
    { title: 'Recent errors', class: 'wrap', cell: (c) => lastError(c, incomplete) },
    { class: 'fit', cell: traceLink },
  ];
}

/** @param {Schemas['ClientGap'][]} gaps */
function describeGaps(gaps) {
  /** @param {Schemas['ClientGap']['reason']} reason */
  const having = (reason) => gaps.filter((gap) => gap.reason === reason);
  /** @type {(reason: Schemas['ClientGap']['reason'], say: (names: string) => string) => Child} */
  const tell = (reason, say) => having(reason).length > 0 && say(nameBrokers(having(reason).map((gap) => gap.broker)));
  return [
    tell('no_answer', (names) => ` There is no answer from ${names}.`),
    tell('not_asked', (names) => ` This node is down, and cannot ask ${names}.`),
    tell('too_many', (names) => ` There are too many to list on ${names}: search for some.`),
    having('restarted').map((gap) => ` Broker ${gap.broker} has forgotten what came before its restart at ${time(gap.since)}.`),
  ];
}

/**
 * @param {string} search
 * @param {boolean} incomplete
 */
function nothing(search, incomplete) {
  if (search) {
    return empty(incomplete ? 'No known client matches' : 'No client matches',
      'The search looks in ids, hosts, principals, software and the users of failed logins.');
  }
  return empty(incomplete ? 'No clients are known' : 'No clients yet', 'A producer, consumer or tool appears here as soon as it connects.',
    h('a', { href: href('/') }, 'See the brokers’ addresses'));
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function clientsPage(root, { signal, query }) {
  let search = query.get('search') ?? '';
  let offset = 0;

  /** @param {number} to */
  function turn(to) {
    offset = to;
    clients.refresh();
  }

  /** @param {string} text */
  function find(text) {
    search = text;
    remember({ search });
    turn(0);
  }

  /** @param {Schemas['ClientList']} page */
  const view = (page) => [
    page.incomplete && notice('warn', 'This list is incomplete.', describeGaps(page.gaps)),
    card(null,
      page.clients.length > 0
        ? table('Clients', columns(page), page.clients, (c) => JSON.stringify([c.client_id, c.host, c.principal]))
        : nothing(search, page.incomplete),
      pager({ offset, limit, total: page.total }, turn)),
  ];

  const clients = live(signal, (round) => api.get('/clients', { search: search || null, offset, limit }, round), view);
  root.append(
    pageHead('Clients', 'Those that are connected, and those that have lately left.', searchBox('Search clients', search, find)),
    clientTabs('connections'), clients);
}
