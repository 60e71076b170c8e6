// The metrics that clients push to the brokers (KIP-714).

import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, count, nameBrokers, number, unknown } from '../lib/format.js';
import { live } from '../lib/live.js';
import { href, remember } from '../lib/route.js';
import { userString, userText } from '../lib/text.js';
import { badge, card, empty, notice, pageHead, pager, searchBox, table, tabs } from '../lib/ui.js';

const limit = 50;

/** @param {'connections' | 'metrics' | 'tokens'} current */
export const clientTabs = (current) => tabs('Clients',
  ['Connections', href('/clients'), current === 'connections'], ['Metrics', href('/client-metrics'), current === 'metrics'],
  ['Delegation tokens', href('/tokens'), current === 'tokens']);

/** @param {Schemas['MetricLabel'][]} labels */
const showLabels = (labels) => labels.map(({ name, value }, i) => [i > 0 && ', ', userText(`${name}=${value}`)]);

/** @param {Schemas['ClientInstance']} instance */
const nameOf = (instance) => instance.client_id || instance.instance;

/** @type {Column<Schemas['ClientInstance']>[]} */
const instanceColumns = [
  {
    title: 'Client',
    cell: (i) => [
      h('a.clip', { href: href('/client-metrics', { instance: i.instance }), title: userString(nameOf(i)) }, userText(nameOf(i))),
      h('p.note.clip', userText([i.host, i.principal, i.instance].filter(Boolean).join(' · '))),
    ],
  },
  { title: 'Software', cell: (i) => [h('span.clip', userText(i.software || unknown)), h('p.note.clip', userText(i.software_version))] },
  { title: 'Labels', class: 'wrap', cell: (i) => showLabels(i.labels) },
  { title: 'Metrics', class: 'num', cell: (i) => number(i.series) },
  {
    title: 'Last push',
    class: 'nowrap',
    cell: (i) => [ago(i.last_push), i.terminated && [' ', badge('closed')], h('p.note', nameBrokers([i.broker]))],
  },
];

/** @type {Column<Schemas['ClientMetric']>[]} */
const metricColumns = [
  { title: 'Metric', class: 'wrap', cell: (m) => [h('span.mono', userText(m.name)), h('p.note', showLabels(m.labels))] },
  { title: 'Kind', class: 'fit', cell: (m) => (m.kind === 'sum' ? 'total' : 'latest') },
  { title: 'Value', class: 'num', cell: (m) => m.value.toLocaleString('en-US', { maximumFractionDigits: 3 }) },
];

/**
 * @param {Schemas['InstanceList']} page
 * @param {string} search
 */
function noInstances({ subscriptions }, search) {
  if (search) return empty('No client matches', 'The search looks in ids, hosts, principals, software and labels.');
  if (subscriptions.length > 0) {
    return empty('No client has pushed metrics yet',
      ['Subscriptions: ', userText(subscriptions.join(', ')), '. A client that is older than the first one may need a restart.']);
  }
  return empty('No subscription asks for metrics', ['Make one, and then start your clients: ',
    h('code', 'kafka-client-metrics.sh --bootstrap-server HOST:PORT --alter --name all --metrics org.apache.kafka. --interval 5000')]);
}

/** @param {string} search */
function noMetrics(search) {
  if (search) return empty('No metric matches', 'The search looks in names and in the values of labels.');
  return empty('Its pushes hold no metrics', 'Check the prefixes in the subscription. Not every client understands *.');
}

/** @param {Schemas['ClientInstance']} instance */
function aboutInstance(instance) {
  const { pushes, broker, last_push: last, labels } = instance;
  return h('p.muted', h('strong', userText(nameOf(instance))),
    ` has pushed ${count(pushes, 'time')} to ${nameBrokers([broker])}, last ${ago(last)}. `, showLabels(labels));
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function clientMetricsPage(root, { signal, query }) {
  const instance = query.get('instance');
  let search = query.get('search') ?? '';
  let offset = 0;
  const asked = () => ({ search: search || null, offset, limit });

  /** @param {number} to */
  function turn(to) {
    offset = to;
    list.refresh();
  }

  /** @param {string} text */
  function find(text) {
    search = text;
    remember({ instance, search });
    turn(0);
  }

  /** @param {Schemas['InstanceList']} page */
  const viewInstances = (page) => [
    page.gaps.length > 0
      && notice('warn', `This list is incomplete: it may lack clients of ${nameBrokers(page.gaps.map((gap) => gap.broker))}.`),
    card(null,
      page.total > 0 ? table('Clients that push metrics', instanceColumns, page.instances, (i) => i.instance) : noInstances(page, search),
      pager({ offset, limit, total: page.total }, turn)),
  ];

  /** @param {Schemas['InstanceMetrics']} page */
  const viewMetrics = (page) => [
    aboutInstance(page.instance),
    page.instance.truncated && notice('warn', 'The client pushes more metrics than a broker keeps. Subscribe to fewer.'),
    card(null,
      page.total > 0
        ? table('Metrics', metricColumns, page.metrics, (m) => JSON.stringify([m.name, m.labels]))
        : noMetrics(search),
      pager({ offset, limit, total: page.total }, turn)),
  ];

  const list = instance
    ? live(signal, (round) => api.get('/telemetry/{instance}', { instance, ...asked() }, round), viewMetrics)
    : live(signal, (round) => api.get('/telemetry', asked(), round), viewInstances);
  root.append(
    pageHead('Clients', 'What they measure themselves, and push to the brokers.',
      searchBox(instance ? 'Search metrics' : 'Search clients', search, find)),
    clientTabs('metrics'), list);
}
