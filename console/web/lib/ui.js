// The parts that pages are made of. A tone is 'ok', 'warn', 'bad', 'info', or nothing for grey.

import { h } from './dom.js';
import { number, sentence } from './format.js';

export function pageHead(title, about, ...actions) {
  return h('div.page-head', h('div', h('h1', title), about && h('p.muted', about)), h('div.row', actions));
}

/** card takes a title, or {title, actions}, or null. Tables and states reach its edges; wrap all else in h('div.pad'). */
export function card(head, ...children) {
  const { title, actions } = typeof head === 'string' ? { title: head } : head ?? {};
  return h('section.card', title && h('div.card-head', h('h2', title), actions && h('div.row', actions)), children);
}

export const badge = (text, tone) => h('span.badge', { class: tone }, text);
export const notice = (tone, ...children) => h('div.notice', { class: tone }, children);

/** stats shows [label, value, tone] figures side by side. */
export function stats(...figures) {
  return h('dl.stats', figures.filter(Boolean).map(([label, value, tone]) => h('div', h('dt', label), h('dd', { class: tone }, value))));
}

/** table takes columns of {title, cell(row), class}, where class 'num' aligns figures. key(row) tells rows apart. */
export function table(label, columns, rows, key) {
  return h('div.scroll', { role: 'region', 'aria-label': label },
    h('table',
      h('thead', h('tr', columns.map((c) => h('th', { scope: 'col', class: c.class }, c.title || h('span.unseen', 'Actions'))))),
      h('tbody', rows.map((row) => h('tr', { key: key?.(row) }, columns.map((c) => h('td', { class: c.class }, c.cell(row))))))));
}

/** pager moves through a list by calling turn(offset). It is absent if all fits on one page. */
export function pager({ offset, limit, total }, turn) {
  if (offset === 0 && total <= limit) return null;
  const step = (label, to, possible) => h('button.small', { type: 'button', 'aria-disabled': !possible, onclick: () => possible && turn(to) }, label);
  const last = Math.max(0, Math.ceil(total / limit) - 1) * limit;
  return h('nav.pager', { 'aria-label': 'Paging' },
    h('span.muted', offset < total ? `${number(offset + 1)}–${number(Math.min(offset + limit, total))} of ${number(total)}` : `${number(total)} in all`),
    step('Previous', Math.max(0, Math.min(offset - limit, last)), offset > 0),
    step('Next', offset + limit, offset + limit < total));
}

/** tabs takes [label, href, current] triples. */
export function tabs(label, ...links) {
  return h('nav.tabs', { 'aria-label': label }, links.map(([text, href, current]) => h('a', { href, 'aria-current': current ? 'page' : null }, text)));
}

/** button runs work, ignores presses until it has ended, and shows its error in a toast. class: primary, danger, quiet, small. */
export function button(label, work, attributes = {}) {
  async function onclick(event) {
    const { dataset } = event.currentTarget;
    if ('busy' in dataset) return;
    dataset.busy = '';
    try {
      await work(event);
    } catch (error) {
      if (error.name !== 'AbortError') toast(sentence(error.message), 'bad');
    } finally {
      delete dataset.busy;
    }
  }
  return h('button', { type: 'button', onclick, ...attributes }, label);
}

export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));
export const checkbox = (label, attributes) => h('label.check', h('input', { type: 'checkbox', ...attributes }), label);

/** select takes options that are values or [value, label] pairs. */
export function select({ value: chosen, ...attributes }, options) {
  return h('select', attributes, options.map((option) => {
    const [value, label] = Array.isArray(option) ? option : [option, option];
    return h('option', { value, selected: String(value) === String(chosen) }, label);
  }));
}

/** searchBox calls search(text) once typing pauses. */
export function searchBox(label, value, search) {
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && search(target.value.trim()), 200);
  }
  return h('input', { type: 'search', 'aria-label': label, placeholder: label, value, spellcheck: 'false', oninput });
}

export const loading = () => h('div.state.loading', { key: 'loading', role: 'status' }, 'Loading…');
export const empty = (title, text, ...actions) => h('div.state', h('strong', title), text && h('p', text), actions);

export function errorState(error, retry) {
  const [title, text] = error.status === 0
    ? ['kserve is not answering', 'Check that it is still running. This page keeps trying.']
    : [error.status === 404 ? 'Not found' : 'This cannot be shown', sentence(error.message)];
  return h('div.card.state.failed', { key: 'failed', role: 'alert' }, h('strong', title), h('p', text), retry && button('Try again', retry));
}

const maxToasts = 3;

export function toast(text, tone = 'ok') {
  const toasts = document.getElementById('toasts');
  const element = h('div.toast', { class: tone }, h('span', text), button('×', () => element.remove(), { class: 'quiet small', 'aria-label': 'Dismiss' }));
  for (const outdated of toasts.querySelectorAll('.ok')) outdated.remove();
  toasts.append(element);
  if (toasts.children.length > maxToasts) toasts.firstChild.remove();
  setTimeout(() => element.remove(), tone === 'bad' ? 15_000 : 4000);
}
