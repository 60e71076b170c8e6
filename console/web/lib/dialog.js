// Modal dialogs. The browser keeps focus inside one, closes it on Escape, and gives focus back afterwards.

import { h, render } from './dom.js';
import { messageOf } from './errors.js';
import { notice } from './ui.js';

/**
 * @template T
 * @typedef {object} Form
 * @property {string} title
 * @property {Child} [body]
 * @property {string} action The label of the button that submits.
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 * @property {boolean} [required] The user cannot cancel.
 * @property {(values: Record<string, string>, form: HTMLFormElement) => T | Promise<T>} [submit]
 */

/**
 * @param {string} title
 * @param {Child} content
 * @param {{wide?: boolean, required?: boolean}} options
 */
function open(title, content, { wide, required }) {
  const dialog = h('dialog', { class: wide && 'wide', 'aria-label': title, closedby: required && 'none' }, h('h2', title), content);
  const gone = new AbortController();
  if (!required) addEventListener('hashchange', () => dialog.close(), { signal: gone.signal });
  /** @type {Promise<void>} */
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

/**
 * showDialog shows something to read, and resolves when it is closed.
 * @param {{title: string, body: Child, wide?: boolean}} options
 */
export function showDialog({ title, body, wide }) {
  const close = h('button', { type: 'button', onclick: () => dialog.close() }, 'Close');
  const { dialog, closed } = open(title, h('div.stack', body, h('div.row.end', close)), { wide });
  return closed;
}

/**
 * valuesOf returns the text of a form's named controls. One that is disabled or not checked is absent.
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/**
 * formDialog calls submit(values, form) with the named controls' values. If that throws, the dialog shows why and stays, with
 * all that was typed. It resolves to submit's result (true if there is none), or to false if the user cancels.
 * @template T
 * @param {Form<T>} options
 * @returns {Promise<NonNullable<T> | boolean>}
 */
export async function formDialog({ title, body, action, danger, wide, required, submit }) {
  /** @type {NonNullable<T> | boolean} */
  let result = false;
  const failure = h('div.failure', { role: 'alert' });
  const confirm = h('button', { class: danger ? 'primary danger' : 'primary' }, action);
  const cancel = !required && h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  const form = h('form.stack', { onsubmit }, body, failure, h('div.row.end', cancel, confirm));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if ('busy' in confirm.dataset) return;
    confirm.dataset.busy = '';
    render(failure);
    try {
      result = await submit?.(valuesOf(form), form) ?? true;
      dialog.close('done');
    } catch (error) {
      render(failure, notice('bad', messageOf(error)));
    } finally {
      delete confirm.dataset.busy;
    }
  }

  const { dialog, closed } = open(title, form, { wide, required });
  await closed;
  return result;
}

/**
 * confirmDialog asks before something that cannot be undone. Focus starts on Cancel.
 * @template T
 * @param {Form<T> & {text?: Child}} options
 */
export const confirmDialog = ({ text, ...options }) => formDialog({ danger: true, body: h('p', text), ...options });
