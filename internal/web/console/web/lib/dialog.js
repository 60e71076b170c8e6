// Modal dialogs. The browser keeps focus inside one, closes it on Escape, and gives focus back afterwards.

import { h, render } from './dom.js';
import { messageOf, toneOf } from './errors.js';
import { current } from './route.js';
import { notice, toast } from './ui.js';

/**
 * @template T
 * @typedef {object} Form
 * @property {string} title
 * @property {Child} [body]
 * @property {string} action The label of the button that submits.
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 * @property {boolean} [required] The user cannot cancel.
 * @property {AbortSignal} [until] The dialog closes by itself when this aborts.
 * @property {boolean} [tellsSuccess] submit itself tells the user what it has done.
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
 * tellLate tells the outcome of a request whose dialog has been closed. It resolves to the request's result, but to false if
 * that has failed or the user has left the page, whose code must then not go on.
 * @template T
 * @param {Promise<T>} request
 * @param {{title: string, page: string, tellsSuccess?: boolean}} dialog
 */
async function tellLate(request, { title, page, tellsSuccess }) {
  const name = title.replace(/\?$/, '');
  const waiting = toast(`${name}: this was already sent, and goes on. Its outcome will show here.`, 'info', { stays: true });
  try {
    const result = await request.finally(() => waiting.remove());
    if (!tellsSuccess) toast(`${name}: done.`);
    return current().at === page && result;
  } catch (error) {
    toast(`${name}: ${messageOf(error)}`, toneOf(error), { stays: true });
    return false;
  }
}

/**
 * formDialog calls submit(values, form) with the named controls' values. If that throws, the dialog shows why and stays, with
 * all that was typed. It resolves to submit's result (true if there is none), or to false if the user cancels.
 * Closing the dialog cannot take back a request that is under way, so its outcome is then told in a toast.
 * @template T
 * @param {Form<T>} options
 * @returns {Promise<NonNullable<T> | boolean>}
 */
export async function formDialog({ title, body, action, danger, wide, required, until, tellsSuccess, submit }) {
  const page = current().at;
  /** @type {NonNullable<T> | boolean} */
  let result = false;
  /** @type {Promise<NonNullable<T> | boolean> | null} */
  let underWay = null;
  const failure = h('div.failure', { role: 'alert' });
  const confirm = h('button', { class: danger ? 'primary danger' : 'primary' }, action);
  const cancel = !required && h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  const form = h('form.stack', { onsubmit }, body, failure, h('div.row.end', cancel, confirm));

  const send = async () => await submit?.(valuesOf(form), form) ?? true;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (underWay) return;
    underWay = send();
    confirm.dataset.busy = '';
    render(failure);
    try {
      result = await underWay;
      if (dialog.open) underWay = null; // otherwise the outcome is still to be told
      dialog.close('done');
    } catch (error) {
      render(failure, notice(toneOf(error), messageOf(error)));
      if (dialog.open) underWay = null;
    } finally {
      delete confirm.dataset.busy;
    }
  }

  const { dialog, closed } = open(title, form, { wide, required });
  until?.addEventListener('abort', () => dialog.close('withdrawn'));
  await closed;
  return underWay ? tellLate(underWay, { title, page, tellsSuccess }) : result;
}

/**
 * confirmDialog asks before something that cannot be undone. Focus starts on Cancel.
 * @template T
 * @param {Form<T> & {text?: Child}} options
 */
export const confirmDialog = ({ text, ...options }) => formDialog({ danger: true, body: h('p', text), ...options });
