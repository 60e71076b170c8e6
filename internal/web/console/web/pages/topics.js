// The list of topics, and creating one.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { isNodeDown } from '../lib/errors.js';
import { number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { go, remember, topicHref } from '../lib/route.js';
import { badge, button, card, checkbox, empty, field, pageHead, pager, searchBox, table, toast } from '../lib/ui.js';
import { offsetSpan, size, spanNote } from './topics-words.js';

const limit = 50;

/** @param {string} text */
function parseSettings(text) {
  return Object.fromEntries(text.split('\n').map((line) => line.trim()).filter(Boolean).map((line) => {
    const [, name, value] = line.match(/^([^=\s]+)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error(`“${line}” is not a setting: write one on each line, as name=value`);
    return [name, value];
  }));
}

/** @param {AbortSignal} signal */
async function create(signal) {
  const { brokers } = await api.get('/brokers', {}, signal);
  const factor = Math.max(1, Math.min(3, brokers.filter((b) => b.state === 'active').length));
  /** @type {(name: string, value: number) => HTMLElement} */
  const amount = (name, value) => h('input', { name, value, type: 'number', min: 1, required: true });
  const name = h('input', { name: 'name', required: true, maxlength: 249, autocomplete: 'off', spellcheck: 'false' });
  const settings = h('textarea', { name: 'settings', rows: 3, spellcheck: 'false', placeholder: 'cleanup.policy=compact' });
  const topic = await formDialog({
    title: 'New topic',
    body: [
      field('Name', name, 'Letters, digits, dots, dashes and underscores.'),
      h('div.columns', field('Partitions', amount('partitions', 1)), field('Replication factor', amount('factor', factor))),
      field('Settings', settings, 'Optional. One on each line, as name=value.'),
    ],
    action: 'Create',
    submit: (values) => api.post('/topics', {
      name: values.name.trim(),
      partitions: Number(values.partitions),
      replication_factor: Number(values.factor),
      configs: parseSettings(values.settings),
    }),
  });
  if (typeof topic !== 'object') return;
  toast(`Created ${topic.name}.`);
  go(topicHref(topic.name));
}

/** @param {Schemas['Topic']} topic */
function health(topic) {
  /** @type {[partitions: number, what: string, tone: Tone][]} */
  const counts = [
    [topic.offline, 'offline', 'bad'],
    [topic.silent_leaders, 'with a silent leader', 'bad'],
    [topic.below_minimum, 'below minimum', 'bad'],
    [topic.under_replicated - topic.below_minimum, 'under-replicated', 'warn'],
    [topic.waiting, 'waiting for a follower', 'warn'],
  ];
  const badges = counts.filter(([n]) => n > 0).map(([n, what, tone]) => badge(`${number(n)} ${what}`, `dot ${tone}`));
  if (badges.length > 0) return h('div.row', badges);
  return h('div.row', topic.size_partial ? badge('A follower is silent', 'dot warn') : badge('In sync', 'dot ok'));
}

/** @type {Column<Schemas['Topic']>[]} */
const columns = [
  { title: 'Name', class: 'topic-name', cell: (t) => [h('a', { href: topicHref(t.name) }, t.name), ' ', t.internal && badge('Internal')] },
  { title: 'Health', cell: health },
  { title: 'Partitions', class: 'num', cell: (t) => number(t.partitions) },
  { title: 'Replication factor', class: 'num', cell: (t) => number(t.replication_factor) },
  { title: 'Offset span', class: 'num', cell: offsetSpan },
  { title: 'Size', class: 'num', cell: size },
];

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function topicsPage(root, { signal, query }) {
  const filter = { search: query.get('search') ?? '', internal: query.has('internal'), unhealthy: query.has('unhealthy') };
  let offset = Math.max(0, parseInt(query.get('offset') ?? '', 10) || 0);

  /** @param {Partial<typeof filter>} change */
  function show(change, from = 0) {
    Object.assign(filter, change);
    offset = from;
    remember({ ...filter, offset: offset || null });
    topics.refresh();
  }

  /** @param {number} total */
  function nothing(total) {
    if (total > 0) return empty('This page is past the last topic');
    if (filter.search) {
      return empty('No topic matches', `No ${filter.unhealthy ? 'unhealthy ' : ''}topic has “${filter.search}” in its name.`);
    }
    if (filter.unhealthy) return empty('No topic is unhealthy', 'Every replica is in sync.');
    return empty('No topics yet', 'Create one, and watch its replicas copy what you send.', button('Create a topic', () => create(signal)));
  }

  /**
   * @param {Schemas['TopicList']} list
   * @returns {Child}
   */
  const view = ({ total, topics: shown }) => [
    card(null,
      shown.length > 0 ? table('Topics', columns, shown, (t) => t.name) : nothing(total),
      pager({ offset, limit, total }, (to) => show({}, to))),
    shown.length > 0 && spanNote(),
  ];
  const newTopic = button('New topic', () => create(signal), { class: 'primary' });

  /** @param {AbortSignal} round */
  async function load(round) {
    try {
      const list = await api.get('/topics', { ...filter, search: filter.search || null, offset, limit }, round);
      newTopic.hidden = false;
      return list;
    } catch (error) {
      if (isNodeDown(error)) newTopic.hidden = true;
      throw error;
    }
  }
  const topics = live(signal, load, view);

  /** @type {(label: string, name: 'internal' | 'unhealthy') => HTMLElement} */
  const toggle = (label, name) => checkbox(label, { checked: filter[name], onchange: () => show({ [name]: !filter[name] }) });

  root.append(
    pageHead('Topics', null, newTopic),
    h('div.row',
      searchBox('Search topics', filter.search, (search) => show({ search })),
      toggle('Only unhealthy', 'unhealthy'),
      toggle('Show internal', 'internal')),
    topics);
}
