// Making the cluster fail, and healing it. docs/faults.md describes each fault.

import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { messageOf, statusOf } from '../lib/errors.js';
import { list, nameBrokers, number, sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { userText } from '../lib/text.js';
import { badge, button, card, empty, notice, pageHead, table } from '../lib/ui.js';
import { addRule, moveLeader, reset } from './faults-forms.js';
import { nodeFaults, nodesOf, nodeTable } from './faults-nodes.js';

/** @typedef {import('./faults-nodes.js').ClusterNode} ClusterNode */
/** @typedef {import('./faults-nodes.js').Offer} Offer */

/** @param {AbortSignal} signal */
async function load(signal) {
  const { faults } = await api.get('/faults', {}, signal);
  try {
    const [{ actions }, { brokers }, cluster] = await Promise.all([
      api.get('/actions', {}, signal), api.get('/brokers', { limit: 1000 }, signal), api.get('/cluster', {}, signal)]);
    return { faults, actions, nodes: nodesOf(cluster, brokers, faults, actions) };
  } catch (error) {
    // A process that a fault has cut off may refuse all but the healing of its faults.
    if (statusOf(error) !== 503) throw error;
    return { faults, actions: [], nodes: [], refusal: messageOf(error) };
  }
}

/**
 * @param {Schemas['Fault']} f
 * @returns {Child}
 */
function describe(f) {
  if (f.kind in nodeFaults) return `Node ${f.broker}: ${f.from ? `cut from ${list(f.from)}` : nodeFaults[f.kind].state}`;
  /** @type {Record<string, string>} */
  const outcomes = { error: `fail with ${f.error}`, delay: `are delayed by ${f.delay}`, drop: 'lose their connection' };
  return [
    `${f.api ?? 'All'} requests`,
    f.topic && ` for topic ${f.topic}`,
    f.client_id && [' from client ', userText(f.client_id)],
    ` ${outcomes[f.kind]}`,
    f.after && ' after taking effect',
    f.acts_on && `, on ${nameBrokers(f.acts_on)}`,
  ];
}

/** @param {Schemas['Fault']} fault */
function hits({ kind, hits: n = 0, times }) {
  if (kind in nodeFaults) return null;
  return times ? `${number(n)} of ${number(times)}` : number(n);
}

/**
 * limitations says why buttons are missing.
 * @param {Schemas['Action'][]} actions
 */
function limitations(actions) {
  const reasons = new Set(actions.filter((a) => a.permanent).map((a) => sentence(a.reason ?? '')));
  return reasons.size > 0 && card('Not possible here', h('div.pad.stack', [...reasons].map((reason) => h('p.muted', reason))));
}

/**
 * @param {Schemas['Action'][]} actions
 * @param {ClusterNode[]} nodes
 * @param {Offer} offer
 */
function clusterButtons(actions, nodes, offer) {
  /** @param {boolean} local */
  const brokers = (local) => nodes.filter((n) => n.broker && n.local === local).map((n) => n.id);
  const force = !actions.some((a) => a.name === 'reset' && a.available);
  return actions.map((action) => {
    switch (action.name) {
      case 'rule': return offer(action, 'Add a rule', () => addRule(brokers(true), brokers(false)), { class: null });
      case 'move-leader': return offer(action, 'Move a leader', moveLeader, { class: null });
      case 'force-reset': return offer(action, 'Reset the cluster', () => reset(force), { class: 'danger' });
      default: return null;
    }
  });
}

/**
 * @param {HTMLElement} root
 * @param {Visit} visit
 */
export default function faultsPage(root, { signal }) {
  /** @type {(label: string, work: () => unknown, attributes?: Attributes) => HTMLElement} */
  const changeButton = (label, work, attributes) => button(label, async () => {
    await work();
    page.refresh();
  }, { class: 'small', ...attributes });

  /**
   * What this process can never do has no button, and what it cannot do now has a disabled one.
   * @type {Offer}
   */
  function offer(action, label, work, attributes) {
    if (action.permanent) return null;
    const refused = action.available ? {} : { disabled: true, title: sentence(action.reason ?? '') };
    return changeButton(label, work, { ...attributes, ...refused });
  }

  /** @param {Schemas['Fault']} fault */
  const heal = ({ id = 0 }) => changeButton('Heal', () => api.delete('/faults/{id}', { id }), { 'aria-label': `Heal fault ${id}` });

  /** @param {Schemas['Fault'][]} faults */
  function inForce(faults) {
    if (faults.length === 0) {
      return card('In force',
        empty('No faults are in force in this process', 'Break a node above, or add a rule that spoils the requests it matches.'));
    }
    /** @type {Column<Schemas['Fault']>[]} */
    const columns = [
      { title: 'Id', class: 'num fit muted', cell: (f) => f.id },
      { title: 'Kind', class: 'fit', cell: (f) => badge(f.kind, 'warn') },
      { title: 'What happens', class: 'wrap', cell: describe },
      { title: 'Hits', class: 'num', cell: hits },
      { class: 'fit', cell: heal },
    ];
    const healAll = changeButton('Heal all', () => api.delete('/faults'), { class: 'small primary' });
    return card({ title: 'In force', actions: healAll }, table('Faults in force', columns, faults, (f) => f.id ?? 0));
  }

  /** @param {Awaited<ReturnType<typeof load>>} data */
  function view({ faults, actions, nodes, refusal }) {
    render(buttons, clusterButtons(actions, nodes, offer));
    return [refusal ? notice('warn', refusal) : nodeTable(nodes, offer), inForce(faults), limitations(actions)];
  }

  const buttons = h('div.row');
  const page = live(signal, load, view, 1000);
  root.append(pageHead('Faults', 'Break the cluster on purpose, and see what your clients do.', buttons), page);
}
