// Making the cluster fail, and healing it. docs/faults.md describes each fault.

import { api } from '../lib/api.js';
import { confirmDialog, formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, list, number } from '../lib/format.js';
import { live } from '../lib/live.js';
import { badge, button, card, checkbox, empty, pageHead, table, toast } from '../lib/ui.js';
import { addRule, moveLeader } from './faults-forms.js';

const nodeFaults = {
  stop: { label: 'Stop', state: 'stopped', effect: 'Its leaders move first. Then its connections close, and new ones are refused.' },
  kill: { label: 'Kill', state: 'killed', effect: 'It dies as by kill -9. Its partitions have no leader until the controller finds it gone.' },
  pause: { label: 'Pause', state: 'paused', effect: 'Its connections stay open, and requests time out. Leaders move when its session expires.' },
  hold: { label: 'Hold back', state: 'held back', brokers: true, effect: 'It copies nothing from its leaders. The high watermark stands still until it has left the ISR.' },
  cut: { label: 'Cut from nodes', state: 'cut off', effect: 'It still answers clients, but nothing moves between it and these nodes.' },
  'cut-clients': { label: 'Cut from clients', state: 'cut from clients', brokers: true, effect: 'Requests to it time out. The cluster finds it healthy, so it goes on leading.' },
  'fill-disk': { label: 'Fill disk', state: 'disk full', effect: 'Its writes fail, and in-sync replicas take over. No real space is used.' },
};

async function load(signal) {
  const [{ faults }, { brokers }, cluster] = await Promise.all([
    api.get('/faults', {}, signal), api.get('/brokers', { limit: 1000 }, signal), api.get('/cluster', {}, signal)]);
  const ids = new Set([...brokers, ...cluster.quorum.voters].map((n) => n.id).concat(cluster.local_nodes));
  const nodes = [...ids].sort((a, b) => a - b).map((id) => {
    const broker = brokers.find((b) => b.id === id);
    return {
      id, broker, name: `${broker ? 'broker' : 'node'} ${id}`, local: cluster.local_nodes.includes(id), controller: id === cluster.controller,
      reachable: (broker ?? cluster.quorum.voters.find((v) => v.id === id))?.reachable,
      faults: faults.filter((f) => f.broker === id && f.kind in nodeFaults),
    };
  });
  return { faults, nodes };
}

function inject(kind, node, nodes) {
  const { label, effect } = nodeFaults[kind];
  const others = kind === 'cut' ? nodes.filter((n) => n !== node) : [];
  return formDialog({
    title: `${label}: ${node.name}?`,
    body: [h('p', `${effect} This lasts until it is healed.`),
      others.length > 0 && h('div.row', others.map((n) => checkbox(n.name, { name: n.id, checked: true })))],
    action: label,
    danger: true,
    submit(ticked) {
      const from = Object.keys(ticked).map(Number);
      if (others.length && !from.length) throw new Error('no node is ticked: tick those to cut it from');
      return api.post('/faults', { kind, broker: node.id, from: from.length < others.length ? from : undefined });
    },
  });
}

const restart = (node) => confirmDialog({
  title: `Restart ${node.name}?`,
  text: 'It stops cleanly, if it runs, and comes back on the same port with the same data.',
  action: 'Restart',
  submit: () => api.post(`/brokers/${node.id}/restart`),
});

const reset = () => formDialog({
  title: 'Reset the cluster?',
  body: [
    h('p', 'Every fault ends, and the cluster returns to its seed. All other topics, records and groups are deleted. This cannot be undone.'),
    checkbox('Force it: also delete data from before this start', { name: 'force' }),
  ],
  action: 'Reset',
  danger: true,
  submit: async ({ force }) => { await api.post('/reset', { force: Boolean(force) }); toast('The cluster is back at its seed.'); },
});

function describe(f) {
  if (f.kind in nodeFaults) return `Node ${f.broker}: ${f.from ? `cut from ${list(f.from)}` : nodeFaults[f.kind].state}`;
  const conditions = [f.topic && `for topic ${f.topic}`, f.client_id && `from client ${f.client_id}`, f.broker != null && `on broker ${f.broker}`];
  const outcome = { error: `fail with ${f.error}`, delay: `are delayed by ${f.delay}`, drop: 'lose their connection' }[f.kind];
  return [`${f.api ?? 'All'} requests`, ...conditions, outcome, f.after && 'after taking effect'].filter(Boolean).join(' ');
}

const hits = ({ kind, hits: n = 0, times }) => !(kind in nodeFaults) && (times ? `${number(n)} of ${number(times)}` : number(n));

export default function faultsPage(root, { signal }) {
  const action = (label, work, attributes) => button(label, async () => { await work(); page.refresh(); }, { class: 'small', ...attributes });

  const inForce = (faults) => card({ title: 'In force', actions: faults.length > 0 && action('Heal all', () => api.delete('/faults'), { class: 'small primary' }) },
    faults.length ? table('Faults in force', [
      { title: 'Id', class: 'num fit muted', cell: (f) => f.id },
      { title: 'Kind', class: 'fit', cell: (f) => badge(f.kind, 'warn') },
      { title: 'What happens', class: 'wrap', cell: describe },
      { title: 'Hits', class: 'num', cell: hits },
      { class: 'fit', cell: (f) => action('Heal', () => api.delete(`/faults/${f.id}`), { 'aria-label': `Heal fault ${f.id}` }) },
    ], faults, (f) => f.id) : empty('No faults are in force', 'Break a node above, or add a rule that spoils the requests it matches.'));

  const buttons = (node, nodes) => h('div.row.node-faults',
    Object.entries(nodeFaults).filter(([, f]) => node.broker || !f.brokers).map(([kind, { label, effect }]) =>
      action(label, () => inject(kind, node, nodes), { title: effect, 'aria-label': `${label}: ${node.name}` })),
    action('Restart', () => restart(node), { 'aria-label': `Restart: ${node.name}` }));

  const nodeTable = (nodes) => card('Nodes', h('div.nodes', table('Nodes', [
    { title: 'Node', class: 'fit', cell: (n) => [h('strong.capital', n.name), h('p.note', [n.controller && 'controller', n.broker && `leads ${count(n.broker.leaders, 'partition')}`].filter(Boolean).join(', '))] },
    {
      title: 'State',
      cell: (n) => h('div.row', n.faults.length ? n.faults.map((f) => badge(nodeFaults[f.kind].state, 'dot bad'))
        : badge(n.reachable ? 'running' : 'no answer', n.reachable ? 'dot ok' : 'dot bad')),
    },
    { class: 'num', cell: (n) => (n.local ? buttons(n, nodes) : h('span.muted', 'Runs in another process: use that one’s console.')) },
  ], nodes, (n) => n.id)));

  const page = live(signal, load, ({ faults, nodes }) => [nodeTable(nodes), inForce(faults)], 1000);
  root.append(pageHead('Faults', 'Break the cluster on purpose, and see what your clients do.',
    action('Add a rule', addRule, { class: null }), action('Move a leader', moveLeader, { class: null }), action('Reset the cluster', reset, { class: 'danger' })), page);
}
