// What the list of groups and a group's own page say alike.

import { number } from '../lib/format.js';
import { badge } from '../lib/ui.js';

const tones = { Stable: 'dot ok', Empty: 'dot', Dead: 'dot' };

export const stateBadge = ({ state }) => badge(state.replace(/(?<=[a-z])[A-Z]/g, (c) => ` ${c.toLowerCase()}`), tones[state] ?? 'dot warn');

/** lagText says so if a leader has not answered, and the lag may therefore be greater. */
export const lagText = ({ lag, lag_partial: partial }) => `${partial ? 'at least ' : ''}${number(lag)}`;
