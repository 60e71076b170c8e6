// The list of groups, with how far each is behind.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember } from '../lib/route.js';
import { card, empty, notice, pageHead, pager, searchBox, table } from '../lib/ui.js';
import { lagText, stateBadge } from './group-words.js';

const limit = 50;

const columns = [
  { title: 'Name', cell: (g) => h('a.clip', { href: href('/group', { name: g.name }), title: g.name }, g.name || h('span.absent', 'no name')) },
  { title: 'State', cell: stateBadge },
  { title: 'Protocol', cell: (g) => h('span.clip', g.type, !['', 'consumer'].includes(g.protocol_type) && ` (${g.protocol_type})`) },
  { title: 'Members', class: 'num', cell: (g) => number(g.member_count) },
  { title: 'Topics', class: 'num', cell: (g) => number(g.topic_count) },
  { title: 'Lag', class: 'num', cell: lagText },
];

export default function groupsPage(root, { signal, query }) {
  let search = query.get('search') ?? '', offset = 0;
  const turn = (to) => { offset = to; list.refresh(); };
  const nothing = () => (search ? empty('No group matches', `No group has “${search}” in its name.`)
    : empty('No groups yet', 'A group appears here once a consumer joins it or commits an offset.', h('code', 'kserve consume TOPIC --group NAME')));
  const list = live(signal, (round) => api.get('/groups', { search: search || null, offset, limit }, round), ({ groups, total, incomplete }) => [
    incomplete && notice('warn', 'Some groups may be missing: a coordinator is down, or is still loading them.'),
    card(null, groups.length ? table('Groups', columns, groups, (g) => g.name) : nothing(), pager({ offset, limit, total }, turn)),
  ]);
  root.append(pageHead('Groups', 'Lag is the committed records that a group has yet to read.',
    searchBox('Search groups', search, (text) => { remember({ search: search = text }); turn(0); })), list);
}
