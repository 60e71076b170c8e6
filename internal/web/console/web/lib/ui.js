// The parts that pages are made of. A part without a tone is grey.

import { byId, h } from './dom.js';
import { messageOf, statusOf, toneOf } from './errors.js';
import { number } from './format.js';

/** @typedef {Tone | '' | false | null} OptionalTone */

/**
 * @param {Child} title
 * @param {Child} [about]
 * @param {Child[]} actions
 */
export function pageHead(title, about, ...actions) {
  return h('div.page-head', h('div', h('h1', title), about && h('p.muted', about)), h('div.row', actions));
}

/**
 * card frames its children. Tables and states reach its edges; wrap all else in h('div.pad').
 * @param {string | {title: Child, actions?: Child} | null} head
 * @param {Child[]} children
 */
export function card(head, ...children) {
  const { title, actions } = typeof head === 'string' ? { title: head } : head ?? {};
  return h('section.card', title && h('div.card-head', h('h2', title), actions && h('div.row', actions)), children);
}

/**
 * @param {Child} text
 * @param {string | false | null} [classes] A tone, and perhaps 'dot'.
 */
export const badge = (text, classes) => h('span.badge', { class: classes }, text);

/**
 * @param {OptionalTone} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) => h('div.notice', { class: tone }, children);

/**
 * stats shows figures side by side.
 * @param {([label: string, value: Child, tone?: OptionalTone] | false | null | undefined)[]} figures
 */
export function stats(...figures) {
  const given = figures.filter((figure) => Array.isArray(figure));
  return h('dl.stats', given.map(([label, value, tone]) => h('div', h('dt', label), h('dd', { class: tone }, value))));
}

/**
 * table shows rows. On a narrow screen each row becomes a block, in which every cell carries its column's title.
 * @template Row
 * @param {string} label
 * @param {readonly Column<Row>[]} columns
 * @param {readonly Row[]} rows
 * @param {(row: Row) => string | number} [key] It tells rows apart.
 * @param {(row: Row) => unknown} [open] A click anywhere on a row calls it. A cell must offer the same to the keyboard.
 */
export function table(label, columns, rows, key, open) {
  const titles = columns.map((c) => h('th', { scope: 'col', class: c.class }, c.title || h('span.unseen', 'Actions')));
  const body = rows.map((row) => h('tr',
    { key: key?.(row), class: open && 'opens', onclick: open && ((event) => isPlainClick(event) && open(row)) },
    columns.map((c) => h('td', { class: c.class, 'data-title': c.title }, c.cell(row)))));
  return h('div.scroll', { role: 'region', 'aria-label': label }, h('table', h('thead', h('tr', titles)), h('tbody', body)));
}

/**
 * isPlainClick is false for a click on a control, and for one that ends the selecting of text.
 * @param {MouseEvent} event
 */
function isPlainClick({ target }) {
  return target instanceof Element && !target.closest('a, button, input, select, summary') && getSelection()?.type !== 'Range';
}

/**
 * pager moves through a list by calling turn(offset). It is absent if all fits on one page.
 * @param {{offset: number, limit: number, total: number}} page
 * @param {(offset: number) => unknown} turn
 */
export function pager({ offset, limit, total }, turn) {
  if (offset === 0 && total <= limit) return null;
  /** @type {(label: string, to: number, possible: boolean) => HTMLElement} */
  const step = (label, to, possible) =>
    h('button.small', { type: 'button', 'aria-disabled': !possible, onclick: () => possible && turn(to) }, label);
  const last = Math.max(0, Math.ceil(total / limit) - 1) * limit;
  const range = `${number(offset + 1)}–${number(Math.min(offset + limit, total))}`;
  return h('nav.pager', { 'aria-label': 'Paging' },
    h('span.muted', offset < total ? `${range} of ${number(total)}` : `${number(total)} in all`),
    step('Previous', Math.max(0, Math.min(offset - limit, last)), offset > 0),
    step('Next', offset + limit, offset + limit < total));
}

/**
 * @param {string} label
 * @param {[text: string, href: string, current: boolean][]} links
 */
export function tabs(label, ...links) {
  return h('nav.tabs', { 'aria-label': label },
    links.map(([text, href, current]) => h('a', { href, 'aria-current': current ? 'page' : null }, text)));
}

/**
 * button runs work, ignores presses until it has ended, and shows its error in a toast.
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} work
 * @param {Attributes} [attributes] Its class may be primary, danger, quiet or small.
 */
export function button(label, work, attributes = {}) {
  /** @param {MouseEvent} event */
  async function onclick(event) {
    const { dataset } = /** @type {HTMLElement} */ (event.currentTarget);
    if ('busy' in dataset) return;
    dataset.busy = '';
    try {
      await work(event);
    } catch (error) {
      const abandoned = error instanceof DOMException && error.name === 'AbortError';
      if (!abandoned) toast(messageOf(error), toneOf(error));
    } finally {
      delete dataset.busy;
    }
  }
  return h('button', { type: 'button', onclick, ...attributes }, label);
}

/**
 * @param {Child} label
 * @param {Child} control
 * @param {Child} [hint]
 */
export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));

/**
 * @param {Child} label
 * @param {Attributes} attributes
 */
export const checkbox = (label, attributes) => h('label.check', h('input', { type: 'checkbox', ...attributes }), label);

/**
 * @param {Attributes} attributes Their value chooses an option.
 * @param {readonly (string | number | readonly (string | number)[])[]} options Each is a value, or a value and its label.
 */
export function select({ value: chosen, ...attributes }, options) {
  return h('select', attributes, options.map((option) => {
    const [value, label] = typeof option === 'object' ? option : [option, option];
    return h('option', { value, selected: String(value) === String(chosen) }, label);
  }));
}

/**
 * choice is a field with a select, followed by fields that only some of its options need. Each of those has a control that is
 * named like an option's value, and is shown and sent only while that option is chosen.
 * @param {Child} label
 * @param {HTMLSelectElement} chooser
 * @param {[label: Child, control: HTMLInputElement, hint?: Child][]} details
 */
export function choice(label, chooser, ...details) {
  const fields = details.map(([title, control, hint]) => ({ control, element: field(title, control, hint) }));

  function showChosen() {
    for (const { control, element } of fields) {
      control.disabled = control.name !== chooser.value;
      element.hidden = control.disabled;
    }
  }

  chooser.addEventListener('change', showChosen);
  showChosen();
  return [field(label, chooser), ...fields.map(({ element }) => element)];
}

/**
 * searchBox calls search(text) once typing pauses.
 * @param {string} label
 * @param {string | null} value
 * @param {(text: string) => unknown} search
 */
export function searchBox(label, value, search) {
  let timer = 0;
  /** @param {Event} event */
  function oninput(event) {
    const input = /** @type {HTMLInputElement} */ (event.target);
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && search(input.value.trim()), 200);
  }
  return h('input', { type: 'search', 'aria-label': label, placeholder: label, value, spellcheck: 'false', oninput });
}

export const loading = () => h('div.state.loading', { key: 'loading', role: 'status' }, 'Loading…');

/**
 * @param {Child} title
 * @param {Child} [text]
 * @param {Child[]} actions
 */
export const empty = (title, text, ...actions) => h('div.state', h('strong', title), text && h('p', text), actions);

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function errorState(error, retry) {
  const status = statusOf(error);
  const [title, text] = status === 0
    ? ['kserve is not answering', 'Check that it is still running. This page keeps trying.']
    : [status === 404 ? 'Not found' : 'This cannot be shown', messageOf(error)];
  return h('div.card.state.failed', { key: 'failed', role: 'alert' },
    h('strong', title), h('p', text), retry && button('Try again', retry));
}

const maxToasts = 3;

/**
 * toast shows a message for a while, and returns its element.
 * @param {Child} text
 * @param {Tone} [tone]
 * @param {{stays?: boolean}} [options] One that stays is there until it is dismissed or removed, or newer ones push it out.
 */
export function toast(text, tone = 'ok', { stays = false } = {}) {
  const toasts = byId('toasts');
  const dismiss = button('×', () => element.remove(), { class: 'quiet small', 'aria-label': 'Dismiss' });
  /** @type {HTMLElement} */
  const element = h('div.toast', { class: tone }, h('span', text), dismiss);
  for (const outdated of toasts.querySelectorAll('.ok')) outdated.remove();
  toasts.append(element);
  if (toasts.children.length > maxToasts) toasts.firstChild?.remove();
  if (!stays) setTimeout(() => element.remove(), tone === 'bad' || tone === 'warn' ? 15_000 : 4000);
  return element;
}
