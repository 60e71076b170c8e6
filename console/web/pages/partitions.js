// A topic's partitions as live pictures, with the buttons that make something happen in them.

import { api } from '../lib/api.js';
import { confirmDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { path, remember } from '../lib/route.js';
import { badge, button, card, empty, pager, stats } from '../lib/ui.js';
import { legend, picture } from './partitions-picture.js';
import { explain } from './partitions-words.js';

const limit = 10;
const burst = 5;
const ruleKinds = new Set(['error', 'delay', 'drop']);
const isDown = (fault) => fault.kind === 'kill' || fault.kind === 'stop';

/** faultButtons act on a replica's whole broker. A button turns into its own undoing, so the focus stays where it is. */
function faultButtons({ broker, leader, faults }, refresh) {
  const action = (key, text, work, attributes) => button(text, async () => {
    await work();
    await refresh();
  }, { key, class: 'small', 'aria-label': `${text} broker ${broker}`, ...attributes });
  const heal = (key) => action(key, 'Heal', async () => {
    for (const { id } of faults) await api.delete(path`/faults/${id}`);
  }, { class: 'small primary' });
  const hold = () => api.post('/faults', { kind: 'hold', broker });
  const kill = () => confirmDialog({
    title: `Kill broker ${broker}?`,
    text: 'It dies as by kill -9, for all its topics and clients. Heal starts it again.',
    action: 'Kill broker',
    submit: () => api.post('/faults', { kind: 'kill', broker }),
  });
  if (faults.some(isDown)) return heal('kill');
  return [
    faults.length ? heal('hold') : !leader && action('hold', 'Hold back', hold, { title: `Broker ${broker} stops copying, for all its partitions, until it is healed` }),
    action('kill', 'Kill', kill, { class: 'small danger' }),
  ];
}

function summary(topic) {
  const trouble = (label, n, tone) => n > 0 && [label, number(n), tone];
  return card(null, stats(
    ['Partitions', number(topic.partitions)],
    ['Replication factor', number(topic.replication_factor)],
    ['Minimum in sync', number(topic.min_insync_replicas)],
    ['Records', number(topic.records)],
    [topic.tiered ? 'On disk' : 'Size', bytes(topic.size_bytes)],
    topic.tiered && ['In the tier', bytes(topic.tier_size_bytes)],
    topic.tiered && ['Upload backlog', bytes(topic.tier_backlog_bytes), topic.tier_backlog_bytes > 0 && 'warn'],
    trouble('Under-replicated', topic.under_replicated, 'warn'),
    trouble('Offline', topic.offline, 'bad')));
}

function jumpForm(total, turn) {
  function onsubmit(event) {
    event.preventDefault();
    turn(event.target.elements.partition.valueAsNumber);
  }
  return h('form.row.jump', { onsubmit },
    h('input', { name: 'partition', type: 'number', min: 0, max: total - 1, required: true, 'aria-label': 'Go to partition', placeholder: 'Partition' }),
    h('button.small', 'Go'));
}

export default function partitionsTab(root, { signal, query, topic: name }) {
  const at = path`/topics/${name}`;
  let offset = Math.max(0, parseInt(query.get('offset'), 10) || 0);
  let local; // the nodes of the process that serves this page: faults reach no others
  let mayWrite = false;

  async function load(round) {
    const [topic, page, { faults }, nodes] = await Promise.all([
      api.get(at, {}, round), api.get(`${at}/partitions`, { offset, limit }, round), api.get('/faults', {}, round),
      local ?? api.get('/cluster', {}, round).then((cluster) => cluster.local_nodes),
    ]);
    local = nodes;
    for (const replica of page.partitions.flatMap((p) => p.replicas)) {
      replica.faults = faults.filter((f) => f.broker === replica.broker && !ruleKinds.has(f.kind));
    }
    return { topic, ...page };
  }

  async function send(partition) {
    mayWrite ||= await confirmDialog({
      title: `Write sample records to ${name}?`,
      text: 'They are real records: the topic’s consumers will read them, and they cannot be taken back. You are asked only once on this page.',
      action: 'Write records',
      danger: false,
    });
    if (!mayWrite) return;
    // With acks=all the request would wait for the very follower that is held back.
    await api.post(`${at}/records`, { partition, key: 'sample', value: '{"from":"kserve console"}', count: burst, acks: 1 });
    await view.refresh();
  }

  function turn(to) {
    offset = to;
    remember({ offset: offset || null });
    view.refresh();
  }

  function partitionCard(p, topic) {
    const { state, tone, text } = explain(p);
    const actions = [
      h('span.muted', `${p.replicas.filter((r) => r.in_sync).length} of ${p.replicas.length} in sync · leader epoch ${p.leader_epoch}`),
      !topic.internal && button(`Send ${burst} records`, () => send(p.partition), { class: 'small', disabled: p.leader < 0 }),
    ];
    return h('div.partition', { key: p.partition }, card({ title: [`Partition ${p.partition} `, badge(state, `dot ${tone}`)], actions },
      picture(p, (replica) => local.includes(replica.broker) && faultButtons(replica, view.refresh)),
      h('p.story', { class: tone }, text)));
  }

  const view = live(signal, load, ({ topic, total, partitions }) => [
    summary(topic),
    h('div.row.spread', legend(), h('div.row', total > limit && jumpForm(total, turn), pager({ offset, limit, total }, turn))),
    partitions.length ? partitions.map((p) => partitionCard(p, topic)) : card(null, empty(`There is no partition ${offset}`, `The last one is ${total - 1}.`)),
  ], 700);
  root.append(view);
}
