// What the list of groups and a group's own page say alike.

import { figure } from '../lib/format.js';
import { badge } from '../lib/ui.js';

/** @type {Record<string, string>} */
const tones = { Stable: 'dot ok', Empty: 'dot', Dead: 'dot' };

/** @param {{ state: string }} group */
export function stateBadge({ state }) {
  const words = state.replace(/(?<=[a-z])[A-Z]/g, (c) => ` ${c.toLowerCase()}`);
  return badge(words, tones[state] ?? 'dot warn');
}

/**
 * lagText says so if a leader has not answered, and the lag may therefore be greater.
 * @param {Schemas['GroupSummary']} group
 */
export const lagText = (group) => figure(group.lag, group.lag_partial);

/**
 * offsetWords is how a group speaks of its offsets. A share group commits none, and has start offsets instead.
 * @param {{ type: string }} group
 */
export function offsetWords({ type }) {
  if (type === 'share') return { column: 'Start offset', noun: 'start offset', offset: 'start offset' };
  return { column: 'Committed', noun: 'commit', offset: 'committed offset' };
}
