// What every page shows of the cluster's health: the badge in the header, and a banner while the console cannot see the cluster.

import { api } from './api.js';
import { byId, h, render } from './dom.js';
import { isNodeDown, statusOf } from './errors.js';
import { count } from './format.js';
import { badge, button, notice } from './ui.js';

/** @typedef {{text: string, tone: Tone, banner?: Child}} Health */

/** healNode ends the faults that keep this process's node down, and leaves its other faults in force. */
async function healNode() {
  const { faults } = await api.get('/faults');
  for (const { id, kind } of faults) {
    if (id && ['stop', 'kill', 'pause'].includes(kind)) await api.delete('/faults/{id}', { id });
  }
}

/**
 * @param {Schemas['Overview']} cluster
 * @returns {Health}
 */
function healthOf({ problems, faults, cut_off: cutOff }) {
  if (cutOff) {
    const detail = 'Either it is cut off from them, or they are down. What you see may be out of date.';
    return { text: 'Cut off', tone: 'bad', banner: [h('strong', 'This node cannot see the others. '), detail] };
  }
  const counts = [problems.length && count(problems.length, 'problem'), faults.length && count(faults.length, 'fault')].filter(Boolean);
  if (!counts.length) return { text: 'Healthy', tone: 'ok' };
  return { text: counts.join(', '), tone: problems.some((p) => p.severity === 'error') ? 'bad' : 'warn' };
}

/**
 * @param {unknown} error
 * @returns {Health}
 */
function healthAfter(error) {
  if (isNodeDown(error)) {
    const banner = [
      h('strong', 'This node is down and cannot see the others. '), 'They may be well: their own consoles can tell. ',
      button('Heal this node', healNode, { class: 'small' }),
    ];
    return { text: 'Node down', tone: 'bad', banner };
  }
  if (statusOf(error) === 0) {
    const banner = [h('strong', 'kserve is not answering. '), 'What you see may be out of date. This page keeps trying.'];
    return { text: 'No answer', tone: 'bad', banner };
  }
  return { text: 'Not ready', tone: 'bad' };
}

/** @param {AbortSignal} signal */
export async function showHealth(signal) {
  const { text, tone, banner } = await api.get('/cluster', {}, signal).then(healthOf, healthAfter);
  if (signal.aborted) return;
  render(byId('health'), h('a', { href: '#/', 'aria-label': `Cluster: ${text}` }, badge(text, `dot ${tone}`)));
  render(byId('outage'), banner && notice('bad', banner));
}
