// The cluster at a glance: whether it is well and why not, what flows through it, and its brokers.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, list, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href } from '../lib/route.js';
import { badge, card, empty, pageHead, stats, table } from '../lib/ui.js';
import { charts, sample } from './overview-charts.js';

/** @typedef {Schemas['Overview']} Cluster */
/** @typedef {Schemas['Broker']} Broker */

const maxBrokers = 1000; // the API's largest page
const maxFaults = 10;

/** @param {Cluster} cluster */
function headline({ problems, cut_off: cutOff }) {
  if (cutOff) return { tone: 'bad', title: 'The cluster’s state is not known' };
  if (problems.some((p) => p.severity === 'error')) return { tone: 'bad', title: 'Clients are affected' };
  return problems.length ? { tone: 'warn', title: 'Working, with less in reserve' } : { tone: 'ok', title: 'The cluster is healthy' };
}

/**
 * @param {Cluster} cluster
 * @param {Broker[]} brokers
 */
function verdict(cluster, brokers) {
  const { problems } = cluster;
  const { tone, title } = headline(cluster);
  const affected = Boolean(cluster.under_replicated || cluster.offline);
  return h('section.verdict', { class: tone },
    h('span.verdict-mark', { 'aria-hidden': true }, problems.length ? '!' : '✓'),
    h('div',
      h('h2', title),
      problems.length
        ? h('ul', problems.map((p) => h('li', { class: p.severity === 'error' ? 'bad' : 'warn' }, p.text)))
        : h('p', `${brokers.length === 1 ? 'The broker answers' : `All ${brokers.length} brokers answer`}, and every replica is in sync.`),
      problems.length > 0 && h('p.row.links',
        affected && h('a', { href: href('/topics', { unhealthy: true, internal: true }) }, 'Affected topics'),
        h('a', { href: href('/timeline') }, 'What happened'))));
}

/** @param {Cluster} cluster */
function faultsInForce({ faults, faults_incomplete: incomplete }) {
  if (!faults.length) return null;
  /** @type {Column<Schemas['FaultInForce']>[]} */
  const columns = [
    { title: 'Kind', class: 'fit', cell: (f) => badge(f.kind, 'warn') },
    { title: 'What happens', class: 'wrap', cell: (f) => f.text },
    {
      title: 'Heal it',
      cell: (f) => (f.local ? h('a', { href: href('/faults') }, 'On the faults page') : `In the console of node ${f.nodes[0]}`),
    },
  ];
  const notes = [
    faults.length > maxFaults && `And ${number(faults.length - maxFaults)} more.`,
    incomplete && 'The faults of a node that does not answer are not known.',
  ].filter(Boolean);
  return card('Faults in force',
    table('Faults in force', columns, faults.slice(0, maxFaults), (f) => `${f.nodes[0]}/${f.id}`),
    notes.length > 0 && h('p.pad.muted', notes.join(' ')));
}

/**
 * @param {Cluster} cluster
 * @param {Broker[]} brokers
 */
function figures(cluster, brokers) {
  const up = brokers.filter((b) => b.reachable && b.state === 'active').length;
  /** @type {(label: string, n: number | null, tone: Tone) => [string, Child, Tone | null]} */
  const trouble = (label, n, tone) => [label, number(n), n ? tone : null];
  /** @type {(n: number, internal: number) => Child} */
  const withInternal = (n, internal) => [number(n), internal > 0 && h('p.note', `and ${number(internal)} internal`)];
  const controller = cluster.controller < 0 ? 'None' : `Node ${cluster.controller}`;
  return card(null, stats(
    cluster.cut_off ? ['Brokers up', unknown] : ['Brokers up', `${up} of ${brokers.length}`, up < brokers.length && 'warn'],
    cluster.cut_off ? ['Controller', unknown] : ['Controller', controller, cluster.controller < 0 && 'bad'],
    ['Topics', withInternal(cluster.topics, cluster.internal_topics)],
    ['Partitions', withInternal(cluster.partitions, cluster.internal_partitions)],
    trouble('Under-replicated', cluster.under_replicated, 'warn'),
    trouble('Below minimum', cluster.below_minimum, 'bad'),
    trouble('Offline', cluster.offline, 'bad')));
}

/**
 * @param {Cluster} cluster
 * @param {Broker} broker
 */
function state(cluster, broker) {
  if (cluster.cut_off) return broker.local ? badge('Cut off', 'dot bad') : badge('Not known');
  if (broker.state !== 'active') {
    return badge(broker.state[0].toUpperCase() + broker.state.slice(1), `dot ${broker.state === 'starting' ? 'warn' : 'bad'}`);
  }
  if (!broker.reachable) return badge('No answer', 'dot bad');
  const faulted = cluster.faults.some((f) => f.nodes.includes(broker.id));
  return faulted ? badge('Active, with a fault', 'dot warn') : badge('Active', 'dot ok');
}

/**
 * balance draws how many partitions a broker leads, with a tick at how many prefer it.
 * @param {Broker} broker
 * @param {number} most
 */
function balance({ leaders, preferred }, most) {
  return h('div.balance',
    h('span.meter', { 'aria-hidden': true, style: { '--value': leaders / most, '--mark': preferred / most } }),
    h('span', number(leaders), leaders !== preferred && h('span.muted', ` (${number(preferred)} preferred)`)));
}

/** @param {Cluster} cluster */
function balanceNote({ leader_imbalance: away, offline, partitions, internal_partitions: internal }) {
  if (away === null) return 'Leaders are as last recorded';
  if (partitions + internal === 0) return null;
  const text = [
    offline && `${count(offline, 'partition')} without a leader`,
    away && `${count(away, 'partition')} not led by the preferred replica`,
  ].filter(Boolean).join(', and ') || 'Every leader is the preferred one';
  return internal ? `${text}. These counts include internal partitions.` : text;
}

/**
 * @param {Cluster} cluster
 * @param {Broker[]} brokers
 */
function brokerTable(cluster, brokers) {
  if (!brokers.length) return card('Brokers', empty('No broker has registered', 'Start one that names this cluster’s voters.'));
  const most = Math.max(1, ...brokers.flatMap((b) => [b.leaders, b.preferred]));
  /** @type {Column<Broker>[]} */
  const columns = [
    { title: 'Broker', class: 'nowrap', cell: (b) => [h('strong', b.id), ' ', b.id === cluster.controller && badge('Controller', 'info')] },
    { title: 'State', cell: (b) => state(cluster, b) },
    { title: 'Rack', cell: (b) => b.rack || h('span.muted', unknown) },
    { title: 'Address', class: 'nowrap', cell: (b) => h('code', b.address) },
    { title: 'Leads', cell: (b) => balance(b, most) },
    { title: 'Replicas', class: 'num', cell: (b) => number(b.replicas) },
    { title: 'Size', class: 'num', cell: (b) => bytes(b.size_bytes) },
    { title: 'Connections', class: 'num', cell: (b) => number(b.connections) },
  ];
  return card({ title: 'Brokers', actions: h('span.muted', balanceNote(cluster)) }, table('Brokers', columns, brokers, (b) => b.id));
}

/** @param {Cluster} cluster */
function footnote({ cluster_id: id, quorum, cut_off: cutOff }) {
  const voters = quorum.voters.map((v) => (v.reachable || cutOff ? v.id : `${v.id} (no answer)`));
  const term = quorum.term === null ? '' : ` is in term ${quorum.term}, and`;
  return h('p.muted.wrap', id && ['Cluster ', h('code', id), '. '],
    `The metadata quorum${term} has ${voters.length === 1 ? 'voter' : 'voters'} ${list(voters)}.`);
}

/** @param {AbortSignal} round */
async function load(round) {
  const [cluster, { brokers }] = await Promise.all([api.get('/cluster', {}, round), api.get('/brokers', { limit: maxBrokers }, round)]);
  sample(brokers);
  return { cluster, brokers };
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function overviewPage(root, { signal }) {
  root.append(pageHead('Overview'), live(signal, load, ({ cluster, brokers }) => [
    verdict(cluster, brokers),
    faultsInForce(cluster),
    figures(cluster, brokers),
    charts(),
    brokerTable(cluster, brokers),
    footnote(cluster),
  ], 1000));
}
