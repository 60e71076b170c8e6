// The table of nodes on the faults page, with what can be done to each.

import { api } from '../lib/api.js';
import { confirmDialog, formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { badge, card, checkbox, table } from '../lib/ui.js';

/**
 * @typedef {object} ClusterNode
 * @property {number} id
 * @property {string} name
 * @property {Schemas['Broker']} [broker] It is absent from a node that is only a controller.
 * @property {boolean} controller It is the active one.
 * @property {boolean} local
 * @property {boolean | null} [reachable]
 * @property {Schemas['Fault'][]} faults
 * @property {Schemas['Action'][]} actions
 */

/** @typedef {(action: Schemas['Action'], label: string, work: () => unknown, attributes?: Attributes) => Child} Offer */

/** @type {Record<string, {label: string, state: string, effect: string}>} */
export const nodeFaults = {
  stop: { label: 'Stop', state: 'stopped', effect: 'Its leaders move first. Then its connections close, and new ones are refused.' },
  kill: {
    label: 'Kill', state: 'killed', effect: 'It dies as by kill -9. Its partitions have no leader until the controller finds it gone.',
  },
  pause: {
    label: 'Pause', state: 'paused', effect: 'Its connections stay open, and requests time out. Leaders move when its session expires.',
  },
  cut: { label: 'Cut from nodes', state: 'cut off', effect: 'It still answers clients, but nothing moves between it and these nodes.' },
  'cut-clients': {
    label: 'Cut from clients',
    state: 'cut from clients',
    effect: 'Requests to it time out. The controller finds it healthy, so it goes on leading.',
  },
  hold: {
    label: 'Hold back',
    state: 'held back',
    effect: 'It copies nothing from its leaders. The high watermark stands still until it has left the ISR.',
  },
  'fill-disk': {
    label: 'Fill disk', state: 'disk full', effect: 'Its writes fail, and in-sync replicas take over. No real space is used.',
  },
};

/**
 * @param {Schemas['Overview']} cluster
 * @param {Schemas['Broker'][]} brokers
 * @param {Schemas['Fault'][]} faults
 * @param {Schemas['Action'][]} actions
 * @returns {ClusterNode[]}
 */
export function nodesOf(cluster, brokers, faults, actions) {
  const { voters } = cluster.quorum;
  const ids = new Set([...brokers, ...voters].map((n) => n.id).concat(cluster.local_nodes));
  return [...ids].sort((a, b) => a - b).map((id) => {
    const broker = brokers.find((b) => b.id === id);
    return {
      id,
      broker,
      name: `${broker ? 'broker' : 'node'} ${id}`,
      controller: id === cluster.controller,
      local: cluster.local_nodes.includes(id),
      reachable: (broker ?? voters.find((v) => v.id === id))?.reachable,
      faults: faults.filter((f) => f.broker === id && f.kind in nodeFaults),
      actions: actions.filter((a) => a.broker === id),
    };
  });
}

/**
 * @param {string} kind
 * @param {ClusterNode} node
 * @param {ClusterNode[]} nodes
 */
function inject(kind, node, nodes) {
  const { label, effect } = nodeFaults[kind];
  const others = kind === 'cut' ? nodes.filter((n) => n !== node && n.local) : [];
  return formDialog({
    title: `${label}: ${node.name}?`,
    body: [
      h('p', `${effect} This lasts until it is healed.`),
      others.length > 0 && h('div.row', others.map((n) => checkbox(n.name, { name: n.id, checked: true }))),
    ],
    action: label,
    danger: true,
    submit(ticked) {
      const from = Object.keys(ticked).map(Number);
      if (others.length > 0 && from.length === 0) throw new Error('no node is ticked: tick those to cut it from');
      return api.post('/faults', {
        kind: /** @type {Schemas['Fault']['kind']} */ (kind),
        broker: node.id,
        from: from.length < others.length ? from : undefined,
      });
    },
  });
}

/** @param {ClusterNode} node */
function restart(node) {
  return confirmDialog({
    title: `Restart ${node.name}?`,
    text: 'It stops cleanly, if it runs, and comes back on the same port with the same data.',
    action: 'Restart',
    submit: () => api.post('/brokers/{id}/restart', undefined, { id: node.id }),
  });
}

/**
 * @param {ClusterNode} node
 * @param {ClusterNode[]} nodes
 * @param {Offer} offer
 */
function buttons(node, nodes, offer) {
  if (!node.local) return h('span.muted', 'Runs in another process: use that one’s console.');
  return h('div.row.node-faults', node.actions.map((action) => {
    if (action.name === 'restart') return offer(action, 'Restart', () => restart(node), { 'aria-label': `Restart: ${node.name}` });
    const { label, effect } = nodeFaults[action.name];
    return offer(action, label, () => inject(action.name, node, nodes), { title: effect, 'aria-label': `${label}: ${node.name}` });
  }));
}

/**
 * @param {ClusterNode} node
 * @param {boolean} blind No node of this process runs, so it cannot see the others.
 */
function state(node, blind) {
  if (node.faults.length > 0) return node.faults.map((f) => badge(nodeFaults[f.kind].state, 'dot bad'));
  if (node.reachable) return badge('running', 'dot ok');
  return blind ? badge('unknown') : badge('no answer', 'dot bad');
}

/** @param {ClusterNode} node */
function duties({ controller, broker }) {
  return [controller && 'controller', broker && `leads ${count(broker.leaders, 'partition')}`].filter(Boolean).join(', ');
}

/**
 * @param {ClusterNode[]} nodes
 * @param {Offer} offer
 */
export function nodeTable(nodes, offer) {
  const blind = !nodes.some((n) => n.local && n.reachable);
  /** @type {Column<ClusterNode>[]} */
  const columns = [
    { title: 'Node', class: 'fit', cell: (n) => [h('strong.capital', n.name), !blind && h('p.note', duties(n))] },
    { title: 'State', cell: (n) => h('div.row', state(n, blind)) },
    { class: 'num', cell: (n) => buttons(n, nodes, offer) },
  ];
  return card('Nodes', h('div.nodes', table('Nodes', columns, nodes, (n) => n.id)));
}
