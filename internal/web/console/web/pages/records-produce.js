// The form that writes a record.

import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { button, checkbox, field, select } from '../lib/ui.js';
import { writeRecords } from './records-write.js';

/**
 * A BytesInput takes the bytes of one field as text or hex, exactly as they are typed, or null.
 * @typedef {{element: HTMLElement, text: () => string | undefined, encoding: () => string}} BytesInput
 */

/**
 * @param {string} name
 * @param {{rows?: number, isNull?: boolean}} [options]
 * @returns {BytesInput}
 */
function bytesInput(name, { rows = 1, isNull = false } = {}) {
  // An input element would drop the line breaks of what is pasted into it.
  const text = h('textarea', { 'aria-label': name, rows, spellcheck: 'false', autocapitalize: 'off', oninput: () => setNull(false) });
  const encoding = select({ 'aria-label': `${name} encoding` }, [['text', 'Text'], ['hex', 'Hex']]);
  const nullBox = checkbox('Null', { 'aria-label': `${name} is null`, onchange: () => setNull(!isNull) });

  /** @param {boolean} on */
  function setNull(on) {
    isNull = on;
    /** @type {HTMLInputElement} */ (nullBox.control).checked = on;
    text.placeholder = on ? 'null' : 'empty';
    text.disabled = on && text.value !== ''; // while it is empty, typing is the way to end the null
  }

  setNull(isNull);
  return {
    element: h('div.bytes-input', text, h('div.row', encoding, nullBox)),
    text: () => (isNull ? undefined : text.value),
    encoding: () => encoding.value,
  };
}

/** headersInput is a list of headers to which the user can add. One that is left wholly blank is not sent. */
function headersInput() {
  /** @type {Set<{name: HTMLInputElement, value: BytesInput}>} */
  const headers = new Set();
  const addButton = button('Add a header', add, { class: 'small' });
  const last = h('div', addButton);
  let added = 0;

  function add() {
    added += 1;
    const label = `Header ${added}`;
    const name = h('input.mono', { 'aria-label': `${label} name`, placeholder: 'name', autocomplete: 'off', spellcheck: 'false' });
    const header = { name, value: bytesInput(`${label} value`) };
    const remove = button('Remove', () => {
      headers.delete(header);
      addButton.focus();
      row.remove();
    }, { class: 'quiet small', 'aria-label': `Remove header ${added}` });
    /** @type {HTMLElement} */
    const row = h('div.header-input', name, header.value.element, remove);
    headers.add(header);
    last.before(row);
    name.focus();
  }

  const read = () => [...headers]
    .map(({ name, value }) => ({ key: name.value, value: value.text(), encoding: value.encoding() }))
    .filter(({ key, value }) => key !== '' || value !== '');
  return { element: h('div.header-inputs', last), read };
}

/**
 * group is a field of several controls, each of which has a name of its own.
 * @param {string} title
 * @param {Child} controls
 * @param {string} [hint]
 */
function group(title, controls, hint) {
  return h('div.field', { role: 'group', 'aria-label': title }, h('span', title), controls, hint && h('small', hint));
}

/**
 * produce resolves to whether a record was written.
 * @param {string} topic
 * @param {number} partitions
 */
export function produce(topic, partitions) {
  const key = bytesInput('Key', { isNull: true });
  const value = bytesInput('Value', { rows: 6 });
  const headers = headersInput();
  return formDialog({
    title: `Produce to ${topic}`,
    wide: true,
    body: [
      group('Key', key.element),
      group('Value', value.element, 'A null value is a tombstone.'),
      group('Headers', headers.element),
      h('div.columns',
        field('Partition', h('input', { name: 'partition', type: 'number', min: 0, max: partitions - 1, placeholder: 'By key, or any' })),
        field('Wait for', select({ name: 'acks' }, [[-1, 'All in-sync replicas'], [1, 'The leader alone']])),
        field('Copies', h('input', { name: 'count', type: 'number', min: 1, max: 1000, value: 1, required: true }))),
    ],
    action: 'Produce',
    tellsSuccess: true,
    submit: (form) => writeRecords(topic, {
      key: key.text(),
      key_encoding: key.encoding(),
      value: value.text(),
      value_encoding: value.encoding(),
      headers: headers.read(),
      partition: form.partition ? Number(form.partition) : undefined,
      acks: Number(form.acks),
      count: Number(form.count),
    }),
  }).then(Boolean);
}
