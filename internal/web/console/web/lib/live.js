// Keeping a part of a page up to date.

import { h, render } from './dom.js';
import { isNodeDown, isRefusal, messageOf, statusOf } from './errors.js';
import { errorState, loading, notice } from './ui.js';

/**
 * poll calls work(signal) now, and again `every` ms after each call has ended, while the tab is visible and until signal
 * aborts. It returns a function that abandons the call under way and makes one at once. work handles its own errors.
 * @param {AbortSignal} signal
 * @param {(round: AbortSignal) => Promise<void>} work
 */
export function poll(signal, work, every = 2000) {
  let timer = 0;
  let round = new AbortController();
  async function run() {
    clearTimeout(timer);
    round.abort();
    if (signal.aborted) return;
    round = new AbortController();
    const mine = round.signal;
    await work(mine);
    if (!mine.aborted && every !== Infinity) timer = setTimeout(() => document.hidden || run(), every);
  }
  signal.addEventListener('abort', run);
  if (every !== Infinity) document.addEventListener('visibilitychange', () => document.hidden || run(), { signal });
  queueMicrotask(run); // after the caller has stored what poll returns
  return run;
}

/**
 * live returns an element that shows view(await load(signal)), again and again, with a method refresh(). It shows the
 * loading and error states itself. Through a passing failure it keeps the last data, and says that they are old.
 * @template T
 * @param {AbortSignal} signal
 * @param {(round: AbortSignal) => Promise<T>} load
 * @param {(data: T) => Child} view
 * @param {number} [every]
 * @returns {HTMLElement & {refresh: () => Promise<void>}}
 */
export function live(signal, load, view, every) {
  const warning = h('div');
  const content = h('div.stack', loading());
  let shown = false;
  const refresh = poll(signal, async (round) => {
    let data;
    try {
      data = await load(round);
    } catch (error) {
      if (round.aborted) return;
      shown &&= !isRefusal(error) && !isNodeDown(error);
      content.classList.toggle('stale', shown);
      // The banner above the page already tells of a server that does not answer.
      render(warning, shown && statusOf(error) !== 0 && notice('warn', `${messageOf(error)} This is what was last known.`));
      if (!shown) render(content, errorState(error, refresh));
      return;
    }
    if (round.aborted) return;
    shown = true;
    content.classList.remove('stale');
    render(warning);
    render(content, view(data));
  }, every);
  return Object.assign(h('div.live', warning, content), { refresh });
}
