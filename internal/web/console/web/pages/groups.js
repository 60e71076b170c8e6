// The list of groups, with how far each is behind.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember } from '../lib/route.js';
import { userString, userText } from '../lib/text.js';
import { card, empty, notice, pageHead, pager, searchBox, table } from '../lib/ui.js';
import { lagText, offsetWords, stateBadge } from './group-words.js';

const limit = 50;

/** @param {Schemas['GroupSummary']} group */
function nameLink({ name }) {
  return h('a.clip', { href: href('/group', { name }), title: userString(name) }, name ? userText(name) : h('span.absent', 'no name'));
}

/** @param {Schemas['GroupSummary']} group */
function protocolCell({ type, protocol_type: protocol }) {
  return h('span.clip', type, !['', 'consumer', type].includes(protocol) && [' (', userText(protocol), ')']);
}

/**
 * lagCell gives the lag, and whatever makes it more or less than the distance from the committed offsets.
 * @param {Schemas['GroupSummary']} group
 */
function lagCell(group) {
  return [
    lagText(group),
    group.uncommitted_count ? h('p.note', `${count(group.uncommitted_count, 'partition')} without a ${offsetWords(group).noun}`) : null,
    group.out_of_range_count ? h('p.note', `${count(group.out_of_range_count, 'offset')} out of range`) : null,
    group.lag_partial && h('p.note', 'a broker does not answer'),
  ];
}

/** @type {Column<Schemas['GroupSummary']>[]} */
const columns = [
  { title: 'Name', cell: nameLink },
  { title: 'State', cell: stateBadge },
  { title: 'Protocol', cell: protocolCell },
  { title: 'Members', class: 'num', cell: (g) => number(g.member_count) },
  { title: 'Topics', class: 'num', cell: (g) => number(g.topic_count) },
  { title: 'Lag', class: 'num', cell: lagCell },
];

/**
 * nothing stands in for an empty list.
 * @param {string} search
 * @param {boolean} incomplete
 */
function nothing(search, incomplete) {
  if (incomplete) return empty('The groups are not known', 'They appear here once their coordinators answer.');
  if (search) return empty('No group matches', `No group has “${userString(search)}” in its name.`);
  const example = h('code', 'kserve consume TOPIC --group NAME');
  return empty('No groups yet', 'A group appears here once a consumer joins it or commits an offset.', example);
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function groupsPage(root, { signal, query }) {
  let search = query.get('search') ?? '';
  let offset = 0;

  /** @param {number} to */
  function turn(to) {
    offset = to;
    list.refresh();
  }

  /** @param {string} text */
  function find(text) {
    search = text;
    remember({ search });
    turn(0);
  }

  /** @param {Schemas['GroupList']} page */
  function view({ groups, total, incomplete }) {
    const rows = groups.length ? table('Groups', columns, groups, (g) => g.name) : nothing(search, incomplete);
    return [
      incomplete && notice('warn', 'Some groups may be missing: a coordinator or the controller does not answer, or is still loading.'),
      card(null, rows, pager({ offset, limit, total }, turn)),
    ];
  }

  const list = live(signal, (round) => api.get('/groups', { search: search || null, offset, limit }, round), view);
  const about = 'Lag counts the offsets in a group’s topics that it has not committed or, in a share group, finished with.';
  root.append(pageHead('Groups', about, searchBox('Search groups', search, find)), list);
}
