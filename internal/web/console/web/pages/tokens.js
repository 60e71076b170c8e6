// The cluster's delegation tokens: whose they are, and how long they last.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { dateTime } from '../lib/format.js';
import { live } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { userText } from '../lib/text.js';
import { badge, card, empty, pageHead, pager, searchBox, table } from '../lib/ui.js';
import { clientTabs } from './clients-metrics.js';

const limit = 50;

/** @type {Column<Schemas['DelegationToken']>[]} */
const columns = [
  { title: 'Token', cell: (t) => [h('span.mono', t.id), h('p.note', `issued ${dateTime(t.issued)}`)] },
  {
    title: 'Owner',
    class: 'wrap',
    cell: (t) => [h('strong', userText(t.owner)), t.requester !== t.owner && h('p.note', 'requested by ', userText(t.requester))],
  },
  {
    title: 'Renewers',
    class: 'wrap',
    cell: (t) => (t.renewers.length > 0 ? t.renewers.map((name, i) => [i > 0 && ', ', userText(name)]) : h('span.muted', 'None')),
  },
  { title: 'Expires', class: 'fit figures', cell: (t) => (t.expired ? badge('expired', 'warn') : dateTime(t.expires)) },
  { title: 'Renewable until', class: 'fit figures', cell: (t) => !t.expired && dateTime(t.renewable_until) },
];

/** @param {string} search */
function nothing(search) {
  if (search) return empty('No token matches', 'The search looks in ids, owners, requesters and renewers.');
  return empty('No delegation tokens',
    'With delegation.token.secret.key set, a user who has logged in can create one with kafka-delegation-tokens.');
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function tokensPage(root, { signal, query }) {
  let search = query.get('search') ?? '';
  let offset = 0;

  /** @param {number} to */
  function turn(to) {
    offset = to;
    tokens.refresh();
  }

  /** @param {string} text */
  function find(text) {
    search = text;
    remember({ search });
    turn(0);
  }

  /** @param {Schemas['DelegationTokenList']} page */
  const view = (page) => card(null,
    page.tokens.length > 0 ? table('Delegation tokens', columns, page.tokens, (t) => t.id) : nothing(search),
    pager({ offset, limit, total: page.total }, turn));

  const tokens = live(signal, (round) => api.get('/delegation-tokens', { search: search || null, offset, limit }, round), view);
  root.append(
    pageHead('Clients', 'The tokens with which they can log in. No HMAC is ever shown here.', searchBox('Search tokens', search, find)),
    clientTabs('tokens'), tokens);
}
