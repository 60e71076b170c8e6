// One group: its members, and where it stands in each partition.

import { api } from '../lib/api.js';
import { confirmDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { go, href, topicHref } from '../lib/route.js';
import { userString, userText } from '../lib/text.js';
import { badge, button, card, empty, notice, pageHead, pager, stats, table, toast } from '../lib/ui.js';
import { resetDialog } from './group-reset.js';
import { lagText, offsetWords, stateBadge } from './group-words.js';

const limit = 50;

/** @param {Schemas['Member']} member */
function assigned({ assignments, partition_count: total }) {
  if (total === 0) return h('span.absent', 'nothing');
  const more = total - assignments.reduce((sum, a) => sum + a.partitions.length, 0);
  return [
    assignments.map((a) => h('p', h('a', { href: topicHref(a.topic) }, a.topic), ` ${a.partitions.join(', ')}`)),
    more > 0 && h('p.note', `and ${number(more)} more`),
  ];
}

/** @param {Schemas['Member']} member */
function client({ client_id: id, host }) {
  return [id ? h('strong.clip', { title: userString(id) }, userText(id)) : h('span.absent', 'no id'), h('p.note.clip', host)];
}

/** @param {Schemas['Member']} member */
function identity({ id, instance_id: instance }) {
  return [h('code.clip', { title: userString(id) }, userText(id)), instance && h('p.note.clip', 'instance ', userText(instance))];
}

/** @type {Column<Schemas['Member']>[]} */
const memberColumns = [
  { title: 'Client', cell: client },
  { title: 'Member', cell: identity },
  { title: 'Assigned', class: 'prose', cell: assigned },
];

/** @param {Schemas['Tasks']} tasks */
function taskList({ count: total, names }) {
  if (total === 0) return h('span.absent', 'none');
  return [h('p', userText(names.join(', '))), total > names.length && h('p.note', `and ${number(total - names.length)} more`)];
}

/** @param {Schemas['StreamThread']} thread */
function processOf({ process: id, endpoint }) {
  return [h('code.clip', { title: userString(id) }, userText(id)), endpoint && h('p.note.clip', userText(endpoint))];
}

/** @type {Column<Schemas['Member']>[]} */
const threadColumns = [
  { title: 'Client', cell: client },
  { title: 'Member', cell: identity },
  { title: 'Process', cell: ({ thread }) => thread && processOf(thread) },
  { title: 'Active tasks', class: 'prose', cell: ({ thread }) => thread && taskList(thread.active) },
  { title: 'Standby tasks', class: 'prose', cell: ({ thread }) => thread && taskList(thread.standby) },
];

/**
 * @param {Schemas['Group']} group
 * @param {Schemas['GroupPartition']} p
 */
function committed(group, p) {
  if (p.committed === null && p.lag === null && group.type === 'share') return unknown;
  if (p.committed === null) return h('span.absent', `no ${offsetWords(group).noun}`);
  return [p.out_of_range && [badge('out of range', 'warn'), ' '], number(p.committed)];
}

/**
 * @param {Schemas['Group']} group
 * @returns {Column<Schemas['GroupPartition']>[]}
 */
function partitionColumns(group) {
  const { members, partitions } = group;
  const most = Math.max(1, ...partitions.map((p) => p.lag ?? 0));
  /** @param {number} lag */
  const bar = (lag) => h('span.lag-bar', { 'aria-hidden': true, style: { '--share': `${100 * lag / most}%` } });
  /** @param {string} id */
  const reader = (id) => members.find((m) => m.id === id)?.client_id || id || unknown;
  /** @param {Schemas['GroupPartition']} p */
  const others = (p) => p.shared_with && h('p.note', `and ${number(p.shared_with.length)} more`);
  return [
    { title: 'Topic', cell: (p) => h('a.clip', { href: topicHref(p.topic) }, p.topic) },
    { title: 'Partition', class: 'num', cell: (p) => p.partition },
    { title: offsetWords(group).column, class: 'num', cell: (p) => committed(group, p) },
    { title: 'Log start', class: 'num', cell: (p) => number(p.log_start) },
    { title: 'High watermark', class: 'num', cell: (p) => number(p.high_watermark) },
    { title: 'Lag', class: 'num', cell: (p) => (p.lag === null ? unknown : h('div.lag', number(p.lag), bar(p.lag))) },
    { title: 'Read by', cell: (p) => [h('span.clip', userText(reader(p.member))), others(p)] },
  ];
}

/**
 * caveats says what the lag leaves out, and where it counts a whole log.
 * @param {Schemas['Group']} group
 */
function caveats(group) {
  const { lag_partial: partial, uncommitted_count: uncommitted, out_of_range_count: outOfRange } = group;
  const words = offsetWords(group);
  const silent = group.type === 'share' ? 'leader or share coordinator' : 'leader';
  const wholeLog = 'The whole log counts as lag there. A consumer that starts at the latest offset skips those records.';
  return [
    partial && notice('warn', `The lag leaves out the partitions whose ${silent} does not answer.`),
    outOfRange ? notice('warn', `The ${words.offset} is out of range in ${count(outOfRange, 'partition')}. ${wholeLog}`) : null,
    uncommitted ? notice('info', `The group has no ${words.noun} in ${count(uncommitted, 'partition')}. ${wholeLog}`) : null,
  ];
}

/** @param {Schemas['Group']} group */
function summary(group) {
  return stats(
    ['State', stateBadge(group)],
    ['Lag', lagText(group)],
    ['Members', number(group.member_count)],
    ['Protocol', group.type],
    group.assignor !== '' && ['Assignor', h('small', userText(group.assignor))],
    ['Coordinator', `Broker ${group.coordinator}`]);
}

/** @param {Schemas['Group']} group */
function offsetTable(group) {
  if (group.total === 0) return empty('No topics', 'The group has no offset, assignment or subscription, so its lag is not known.');
  return table('Offsets', partitionColumns(group), group.partitions, (p) => `${p.topic}/${p.partition}`);
}

/** @param {Schemas['Group']} group */
function memberTable(group) {
  if (group.member_count === 0) return empty('No members', 'Nobody reads as this group now, so its offsets can be reset.');
  return [
    table('Members', group.type === 'streams' ? threadColumns : memberColumns, group.members, (m) => m.id),
    h('p.pad.muted', 'To reset the group’s offsets, stop its consumers first.'),
  ];
}

/** @param {string} name */
async function remove(name) {
  const removed = await confirmDialog({
    title: 'Delete the group?',
    text: 'Its offsets are deleted with it, so its consumers will start as those of a new group do. This cannot be undone.',
    action: 'Delete group',
    submit: () => api.delete('/group', { name }),
  });
  if (!removed) return;
  toast('Deleted the group.');
  go(href('/groups'));
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function groupPage(root, { signal, query }) {
  const name = query.get('name') ?? '';
  const at = { offset: 0, member_offset: 0 };

  /**
   * @param {keyof typeof at} list
   * @param {number} total
   */
  function pages(list, total) {
    return pager({ offset: at[list], limit, total }, (to) => {
      at[list] = to;
      page.refresh();
    });
  }

  async function reset() {
    if (await resetDialog(name)) page.refresh();
  }

  // The coordinator refuses a reset and a deletion while the group has members.
  const resetButton = button('Reset offsets', reset, { class: 'danger', hidden: true });
  const deleteButton = button('Delete', () => remove(name), { class: 'danger', hidden: true });

  /** @param {Schemas['Group']} group */
  function view(group) {
    resetButton.hidden = group.member_count > 0;
    deleteButton.hidden = resetButton.hidden;
    return [
      card(null, summary(group)),
      group.problem && notice('warn', 'No task can run. ', userText(group.problem)),
      caveats(group),
      card('Offsets', offsetTable(group), pages('offset', group.total)),
      card('Members', memberTable(group), pages('member_offset', group.member_count)),
    ];
  }

  const page = live(signal, (round) => api.get('/group', { name, ...at, limit }, round), view, 1000);
  const title = [h('a.crumb', { href: href('/groups') }, 'Groups'), userText(name)];
  root.append(pageHead(title, null, resetButton, deleteButton), page);
}
