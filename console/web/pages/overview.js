// The cluster at a glance: whether it is well and why not, what flows through it, and its brokers.

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, list, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href } from '../lib/route.js';
import { badge, card, empty, pageHead, stats, table } from '../lib/ui.js';
import { charts, sample } from './overview-charts.js';

const maxBrokers = 1000; // the API's largest page

function verdict(cluster, brokers) {
  const { problems } = cluster;
  const failing = problems.some((p) => p.severity === 'error');
  const [tone, mark, title] = failing ? ['bad', '!', 'Clients are affected']
    : problems.length ? ['warn', '!', 'Working, with less in reserve'] : ['ok', '✓', 'The cluster is healthy'];
  return h('section.verdict', { class: tone },
    h('span.verdict-mark', { 'aria-hidden': true }, mark),
    h('div',
      h('h2', title),
      problems.length
        ? h('ul', problems.map((p) => h('li', { class: p.severity === 'error' ? 'bad' : 'warn' }, p.text)))
        : h('p', `${brokers.length === 1 ? 'The broker answers' : `All ${brokers.length} brokers answer`}, and every replica is in sync.`),
      problems.length > 0 && h('p.row.links',
        cluster.under_replicated + cluster.offline > 0 && h('a', { href: href('/topics', { unhealthy: true, internal: true }) }, 'Affected topics'),
        h('a', { href: href('/timeline') }, 'What happened'),
        h('a', { href: href('/faults') }, 'Faults in force'))));
}

function figures(cluster, brokers) {
  const up = brokers.filter((b) => b.reachable && b.state === 'active').length;
  const trouble = (label, n, tone) => [label, number(n), n > 0 && tone];
  return card(null, stats(
    ['Brokers up', `${up} of ${brokers.length}`, up < brokers.length && 'warn'],
    ['Controller', cluster.controller < 0 ? 'None' : `Node ${cluster.controller}`, cluster.controller < 0 && 'bad'],
    ['Topics', number(cluster.topics)],
    ['Partitions', number(cluster.partitions)],
    trouble('Under-replicated', cluster.under_replicated, 'warn'),
    trouble('Below minimum', cluster.below_minimum, 'bad'),
    trouble('Offline', cluster.offline, 'bad')));
}

function state(broker) {
  if (broker.state !== 'active') return badge(broker.state[0].toUpperCase() + broker.state.slice(1), `dot ${broker.state === 'starting' ? 'warn' : 'bad'}`);
  return broker.reachable ? badge('Active', 'dot ok') : badge('No answer', 'dot bad');
}

/** balance draws how many partitions a broker leads, with a tick at how many prefer it. */
function balance({ leaders, preferred }, most) {
  return h('div.balance',
    h('span.meter', { 'aria-hidden': true, style: { '--value': leaders / most, '--mark': preferred / most } }),
    h('span', number(leaders), leaders !== preferred && h('span.muted', ` (${number(preferred)} preferred)`)));
}

function brokerTable(cluster, brokers) {
  if (!brokers.length) return card('Brokers', empty('No broker has registered', 'Start one that names this cluster’s voters.'));
  const most = Math.max(1, ...brokers.flatMap((b) => [b.leaders, b.preferred]));
  const own = (format, name) => (b) => (b.reachable ? format(b[name]) : unknown);
  const away = cluster.leader_imbalance;
  return card(
    { title: 'Brokers', actions: cluster.partitions > 0 && h('span.muted', away ? `${count(away, 'partition')} not led by the preferred replica` : 'Every leader is the preferred one') },
    table('Brokers', [
      { title: 'Broker', class: 'nowrap', cell: (b) => [h('strong', b.id), ' ', b.id === cluster.controller && badge('Controller', 'info')] },
      { title: 'State', cell: state },
      { title: 'Rack', cell: (b) => b.rack || h('span.muted', unknown) },
      { title: 'Address', class: 'nowrap', cell: (b) => h('code', b.address) },
      { title: 'Leads', cell: (b) => balance(b, most) },
      { title: 'Replicas', class: 'num', cell: (b) => number(b.replicas) },
      { title: 'Size', class: 'num', cell: own(bytes, 'size_bytes') },
      { title: 'Connections', class: 'num', cell: own(number, 'connections') },
    ], brokers, (b) => b.id));
}

function footnote({ cluster_id: id, quorum }) {
  const voters = quorum.voters.map((v) => (v.reachable ? v.id : `${v.id} (no answer)`));
  return h('p.muted.wrap', 'Cluster ', h('code', id), `. The metadata quorum is in term ${quorum.term}, with ${voters.length === 1 ? 'voter' : 'voters'} ${list(voters)}.`);
}

export default function overviewPage(root, { signal }) {
  async function load(round) {
    const [cluster, { brokers }] = await Promise.all([api.get('/cluster', {}, round), api.get('/brokers', { limit: maxBrokers }, round)]);
    sample(brokers);
    return { cluster, brokers };
  }
  root.append(pageHead('Overview'), live(signal, load, ({ cluster, brokers }) => [
    verdict(cluster, brokers), figures(cluster, brokers), charts(), brokerTable(cluster, brokers), footnote(cluster),
  ], 1000));
}
