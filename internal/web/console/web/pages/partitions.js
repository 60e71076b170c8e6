// A topic's partitions as live pictures, with the buttons that make something happen in them.

import { api } from '../lib/api.js';
import { confirmDialog, valuesOf } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, figure, isKnown, number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { badge, button, card, empty, pager, stats } from '../lib/ui.js';
import { legend, picture } from './partitions-picture.js';
import { explain } from './partitions-words.js';
import { writeRecords } from './records-write.js';
import { offsetSpan, size, spanNote } from './topics-words.js';

/** @import { Partition, Replica } from './partitions-words.js' */

const limit = 10;
const burst = 5;
const ruleKinds = new Set(['error', 'delay', 'drop']);

/** @param {number} broker */
const kill = (broker) => confirmDialog({
  title: `Kill broker ${broker}?`,
  text: 'It dies as by kill -9, for all its topics and clients. Healing it, which the Faults page can always do, starts it again.',
  action: 'Kill broker',
  submit: () => api.post('/faults', { kind: 'kill', broker }),
});

/** @param {Schemas['Fault'][]} faults */
async function healAll(faults) {
  for (const { id } of faults) {
    if (id) await api.delete('/faults/{id}', { id });
  }
}

/**
 * faultButtons act on a replica's whole broker. A button turns into its own undoing, so the focus stays where it is.
 * @param {Replica} replica
 * @param {() => Promise<void>} refresh
 */
function faultButtons({ broker, leader, reachable, faults }, refresh) {
  /** @type {(key: string, text: string, work: () => Promise<unknown>, attributes: Attributes) => HTMLElement} */
  const action = (key, text, work, attributes) => button(text, async () => {
    await work();
    await refresh();
  }, { key, class: 'small', 'aria-label': `${text} broker ${broker}`, ...attributes });
  /** @param {string} key */
  const heal = (key) => action(key, 'Heal', () => healAll(faults), { class: 'small primary' });
  const hold = action('hold', 'Hold back', () => api.post('/faults', { kind: 'hold', broker }), {
    title: `Broker ${broker} stops copying, for all its partitions, until it is healed`,
  });
  if (faults.some((f) => f.kind === 'kill' || f.kind === 'stop')) return heal('kill');
  const runs = reachable || faults.some((f) => f.kind === 'pause');
  return [
    faults.length > 0 ? heal('hold') : runs && !leader && hold,
    runs && action('kill', 'Kill', () => kill(broker), { class: 'small danger' }),
  ];
}

/**
 * takesWrites says whether a write with acks=1 can succeed.
 * @param {Partition} p
 */
function takesWrites(p) {
  const leader = p.replicas.find((r) => r.leader);
  return isKnown(p.high_watermark) && !leader?.trouble && !leader?.faults.some((f) => f.kind === 'fill-disk');
}

/** @param {Schemas['Topic']} topic */
function summary(topic) {
  /** @type {(label: string, n: number, tone: Tone) => false | [string, string, Tone]} */
  const trouble = (label, n, tone) => n > 0 && [label, number(n), tone];
  const backlog = topic.tier_backlog_bytes;
  return card(null, stats(
    ['Partitions', number(topic.partitions)],
    ['Replication factor', number(topic.replication_factor)],
    ['Minimum in sync', number(topic.min_insync_replicas)],
    ['Offset span', offsetSpan(topic)],
    [topic.tiered ? 'On disk' : 'Size', size(topic)],
    topic.tiered && ['In the tier', figure(topic.tier_size_bytes, topic.tier_partial, bytes)],
    topic.tiered && ['Upload backlog', figure(backlog, topic.tier_partial, bytes), Boolean(backlog) && 'warn'],
    trouble('Waiting for a follower', topic.waiting, 'warn'),
    trouble('Under-replicated', topic.under_replicated, 'warn'),
    trouble('Leader silent', topic.silent_leaders, 'bad'),
    trouble('Offline', topic.offline, 'bad')));
}

/**
 * @param {number} total
 * @param {(partition: number) => void} turn
 */
function jumpForm(total, turn) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement) turn(Number(valuesOf(event.target).partition));
  }
  return h('form.row.jump', { onsubmit },
    h('input', {
      name: 'partition', type: 'number', min: 0, max: total - 1, required: true, 'aria-label': 'Go to partition', placeholder: 'Partition',
    }),
    h('button.small', 'Go'));
}

/**
 * @param {HTMLElement} root
 * @param {TopicVisit} visit
 */
export default function partitionsTab(root, { signal, query, topic: name }) {
  let offset = Math.max(0, parseInt(query.get('offset') ?? '', 10) || 0);
  /**
   * The nodes of the process that serves this page. Faults reach no others.
   * @type {number[] | undefined}
   */
  let local;
  let mayWrite = false;

  /** @param {AbortSignal} round */
  async function load(round) {
    const [topic, page, { faults }, nodes] = await Promise.all([
      api.get('/topics/{topic}', { topic: name }, round),
      api.get('/topics/{topic}/partitions', { topic: name, offset, limit }, round),
      api.get('/faults', {}, round),
      local ?? api.get('/cluster', {}, round).then((cluster) => cluster.local_nodes),
    ]);
    local = nodes;
    /** @param {Schemas['Replica']} replica */
    const withFaults = (replica) => ({ ...replica, faults: faults.filter((f) => f.broker === replica.broker && !ruleKinds.has(f.kind)) });
    return { topic, total: page.total, partitions: page.partitions.map((p) => ({ ...p, replicas: p.replicas.map(withFaults) })) };
  }

  /** @param {number} partition */
  async function send(partition) {
    mayWrite ||= Boolean(await confirmDialog({
      title: `Write sample records to ${name}?`,
      text: 'They are real records: the topic’s consumers will read them, and they cannot be taken back. '
        + 'You are asked only once on this page.',
      action: 'Write records',
      danger: false,
    }));
    if (!mayWrite) return;
    // With acks=all the request would wait for the very follower that is held back.
    const sample = { partition, key: 'sample', value: '{"from":"kserve console"}', count: burst };
    await writeRecords(name, { ...sample, acks: 1 });
    await view.refresh();
  }

  /** @param {number} to */
  function turn(to) {
    offset = to;
    remember({ offset: offset || null });
    view.refresh();
  }

  /**
   * @param {Partition} p
   * @param {Schemas['Topic']} topic
   * @returns {HTMLElement}
   */
  function partitionCard(p, topic) {
    const { state, tone, text } = explain(p);
    const actions = [
      h('span.muted', `${p.replicas.filter((r) => r.in_sync).length} of ${p.replicas.length} in sync · leader epoch ${p.leader_epoch}`),
      !topic.internal && button(`Send ${burst} records`, () => send(p.partition), { class: 'small', disabled: !takesWrites(p) }),
    ];
    return h('div.partition', { key: p.partition }, card({ title: [`Partition ${p.partition} `, badge(state, `dot ${tone}`)], actions },
      picture(p, (replica) => local?.includes(replica.broker) && faultButtons(replica, view.refresh)),
      h('p.story', { class: tone }, text)));
  }

  const view = live(signal, load, ({ topic, total, partitions }) => [
    summary(topic),
    h('div.row.spread', legend(), h('div.row', total > limit && jumpForm(total, turn), pager({ offset, limit, total }, turn))),
    partitions.map((p) => partitionCard(p, topic)),
    partitions.length === 0 && card(null, empty(`There is no partition ${offset}`, `The last one is ${total - 1}.`)),
    spanNote(),
  ], 700);
  root.append(view);
}
