// Modal dialogs. The browser keeps focus inside one, closes it on Escape, and gives focus back afterwards.

import { h, render } from './dom.js';
import { sentence } from './format.js';
import { notice } from './ui.js';

function open(title, content, { wide, required }) {
  const dialog = h('dialog', { class: wide && 'wide', 'aria-label': title, closedby: required && 'none' }, h('h2', title), content);
  const gone = new AbortController();
  if (!required) addEventListener('hashchange', () => dialog.close(), { signal: gone.signal });
  const closed = new Promise((resolve) => dialog.addEventListener('close', () => {
    if (required && !dialog.returnValue) return dialog.showModal(); // a browser that does not know closedby
    gone.abort();
    dialog.remove();
    resolve();
  }));
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, closed };
}

/** showDialog shows something to read, and resolves when it is closed. */
export function showDialog({ title, body, wide }) {
  const close = h('button', { type: 'button', onclick: () => dialog.close() }, 'Close');
  const { dialog, closed } = open(title, h('div.stack', body, h('div.row.end', close)), { wide });
  return closed;
}

/**
 * formDialog calls submit(values, form) with the named controls' values. If that throws, the dialog shows why and stays, with
 * all that was typed. It resolves to submit's result (true if there is none), or to false if the user cancels.
 */
export async function formDialog({ title, body, action, danger, wide, required, submit }) {
  let result = false;
  const failure = h('div.failure', { role: 'alert' });
  const confirm = h('button', { class: danger ? 'primary danger' : 'primary' }, action);
  const cancel = !required && h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  async function onsubmit(event) {
    event.preventDefault();
    if ('busy' in confirm.dataset) return;
    confirm.dataset.busy = '';
    render(failure);
    try {
      result = await submit?.(Object.fromEntries(new FormData(event.target)), event.target) ?? true;
      dialog.close('done');
    } catch (error) {
      render(failure, notice('bad', sentence(error.message)));
    } finally {
      delete confirm.dataset.busy;
    }
  }
  const { dialog, closed } = open(title, h('form.stack', { onsubmit }, body, failure, h('div.row.end', cancel, confirm)), { wide, required });
  await closed;
  return result;
}

/** confirmDialog asks before something that cannot be undone. Focus starts on Cancel. */
export const confirmDialog = ({ text, ...options }) => formDialog({ danger: true, body: h('p', text), ...options });
