// Keeping a part of a page up to date.

import { h, render } from './dom.js';
import { sentence } from './format.js';
import { errorState, loading, notice } from './ui.js';

/**
 * poll calls work(signal) now, and again `every` ms after each call has ended, while the tab is visible and until signal
 * aborts. It returns a function that abandons the call under way and makes one at once. work handles its own errors.
 */
export function poll(signal, work, every = 2000) {
  let timer, round;
  async function run() {
    clearTimeout(timer);
    round?.abort();
    if (signal.aborted) return;
    const mine = round = new AbortController();
    await work(mine.signal);
    if (!mine.signal.aborted && every !== Infinity) timer = setTimeout(() => document.hidden || run(), every);
  }
  signal.addEventListener('abort', run);
  if (every !== Infinity) document.addEventListener('visibilitychange', () => document.hidden || run(), { signal });
  queueMicrotask(run); // after the caller has stored what poll returns
  return run;
}

/**
 * live returns an element that shows view(await load(signal)), again and again, with a method refresh(). It shows the
 * loading and error states itself. Through a passing failure it keeps the last data, and says that they are old.
 */
export function live(signal, load, view, every) {
  const warning = h('div');
  const content = h('div.stack', loading());
  const element = h('div.live', warning, content);
  let shown = false;
  element.refresh = poll(signal, async (round) => {
    let data;
    try {
      data = await load(round);
    } catch (error) {
      if (round.aborted) return;
      shown &&= !(error.status >= 400 && error.status < 500);
      content.classList.toggle('stale', shown);
      // The banner above the page already tells of a server that does not answer.
      render(warning, shown && error.status !== 0 && notice('warn', `${sentence(error.message)} This is what was last known.`));
      if (!shown) render(content, errorState(error, element.refresh));
      return;
    }
    if (round.aborted) return;
    shown = true;
    content.classList.remove('stale');
    render(warning);
    render(content, view(data));
  }, every);
  return element;
}
