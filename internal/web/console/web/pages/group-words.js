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
