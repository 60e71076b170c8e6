// One group: its members, where it stands in each partition, and resetting that.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, dateTime, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, topicHref } from '../lib/route.js';
import { button, card, empty, field, notice, pageHead, pager, select, stats, table, toast } from '../lib/ui.js';
import { lagText, stateBadge } from './group-words.js';

const limit = 50;

function reset(name) {
  const details = {
    offset: field('Offset', h('input', { name: 'offset', type: 'number', min: 0, required: true, value: 0 }), 'It is brought within each partition’s bounds.'),
    time: field('Time', h('input', {
      name: 'time', type: 'datetime-local', step: 1, required: true, value: dateTime(Date.now() - 36e5).slice(0, 19).replace(' ', 'T'),
    })),
  };
  function choose(chosen) {
    for (const [to, label] of Object.entries(details)) label.hidden = label.control.disabled = to !== chosen;
  }
  choose('earliest');
  return formDialog({
    title: 'Reset the group’s offsets?',
    body: [
      field('Move to', select({ name: 'to', onchange: ({ target }) => choose(target.value) },
        [['earliest', 'The earliest record'], ['latest', 'The end'], ['offset', 'An offset'], ['time', 'A time']])),
      Object.values(details),
      field('Topic', h('input', { name: 'topic', placeholder: 'All that it has offsets in', autocomplete: 'off', spellcheck: 'false' })),
      notice('warn', 'Its consumers will read records again, or skip them. They must be stopped first. The present offsets are not kept.'),
    ],
    action: 'Reset',
    danger: true,
    submit: ({ to, offset, time, topic }) => api.post('/group/reset', {
      name, to, offset: offset && Number(offset), time: time && new Date(time).toISOString(), topic: topic.trim() || undefined,
    }),
  });
}

function assigned({ assignments, partition_count: total }) {
  const more = total - assignments.reduce((sum, a) => sum + a.partitions.length, 0);
  if (total === 0) return h('span.absent', 'nothing');
  return [assignments.map((a) => h('p', h('a', { href: topicHref(a.topic) }, a.topic), ` ${a.partitions.join(', ')}`)), more > 0 && h('p.note', `and ${number(more)} more`)];
}

const memberColumns = [
  { title: 'Client', cell: (m) => [m.client_id ? h('strong.clip', { title: m.client_id }, m.client_id) : h('span.absent', 'no id'), h('p.note.clip', m.host)] },
  { title: 'Member', cell: (m) => [h('code.clip', { title: m.id }, m.id), m.instance_id && h('p.note.clip', `instance ${m.instance_id}`)] },
  { title: 'Assigned', class: 'prose', cell: assigned },
];

function partitionColumns({ members, partitions }) {
  const most = Math.max(1, ...partitions.map((p) => p.lag));
  const reader = ({ member }) => members.find((m) => m.id === member)?.client_id || member || unknown;
  const lag = (p) => h('div.lag', number(p.lag), h('span.lag-bar', { 'aria-hidden': true, style: { '--share': `${100 * Math.max(p.lag, 0) / most}%` } }));
  return [
    { title: 'Topic', cell: (p) => h('a.clip', { href: topicHref(p.topic) }, p.topic) },
    { title: 'Partition', class: 'num', cell: (p) => p.partition },
    { title: 'Committed', class: 'num', cell: (p) => number(p.committed) },
    { title: 'High watermark', class: 'num', cell: (p) => number(p.high_watermark) },
    { title: 'Lag', class: 'num', cell: lag },
    { title: 'Read by', cell: (p) => h('span.clip', reader(p)) },
  ];
}

export default function groupPage(root, { signal, query }) {
  const name = query.get('name') ?? '';
  const at = { offset: 0, member_offset: 0 };
  const pages = (list, total) => pager({ offset: at[list], limit, total }, (to) => { at[list] = to; page.refresh(); });

  const page = live(signal, (round) => api.get('/group', { name, ...at, limit }, round), (g) => [
    card(null, stats(
      ['State', stateBadge(g)], ['Lag', lagText(g)], ['Members', number(g.member_count)], ['Protocol', g.type],
      g.assignor && ['Assignor', h('small', g.assignor)], ['Coordinator', `Broker ${g.coordinator}`])),
    card('Offsets', g.partitions.length ? table('Offsets', partitionColumns(g), g.partitions, (p) => `${p.topic}/${p.partition}`)
      : empty('No offsets yet', 'They appear as the members commit.'), pages('offset', g.total)),
    card('Members', g.members.length ? table('Members', memberColumns, g.members, (m) => m.id)
      : empty('No members', 'Nobody reads as this group now, so its offsets can be reset.'), pages('member_offset', g.member_count)),
  ], 1000);

  async function move() {
    const outcome = await reset(name);
    if (!outcome) return;
    toast(`Moved ${count(outcome.partitions, 'offset')}. The group is ${count(outcome.lag, 'record')} behind there.`);
    page.refresh();
  }
  root.append(pageHead([h('a.crumb', { href: href('/groups') }, 'Groups'), name], null, button('Reset offsets', move, { class: 'danger' })), page);
}
