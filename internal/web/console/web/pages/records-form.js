// The form that says where to start reading records, and which of them to find.

import { valuesOf } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { checkbox, field, select } from '../lib/ui.js';
import { parseTime, timeText, timeZone } from './records-time.js';

/**
 * Choices are the form's values, under the names that they have in the page's address.
 * @typedef {Record<string, string | undefined>} Choices
 */

// The server reads no more partitions than this together.
const maxPartitions = 256;
const hour = 3_600_000;
const starts = [['latest', 'Latest'], ['earliest', 'Earliest'], ['offset', 'An offset'], ['time', 'A time']];

const timeHelp = 'Write a time like 2026-01-31 09:30:00.250, perhaps with a zone such as Z or +01:00, or paste milliseconds since 1970.';

/**
 * recordsForm returns the form, and a function that gives its choices or else shows what is wrong with them.
 * @param {URLSearchParams} query
 * @param {number} partitions
 * @param {() => void} chosen It is called when the user asks for records.
 */
export function recordsForm(query, partitions, chosen) {
  /** @type {(name: string, attributes?: Attributes) => HTMLInputElement} */
  const input = (name, attributes) => h('input', { name, value: query.get(name), spellcheck: 'false', autocomplete: 'off', ...attributes });

  const together = partitions <= maxPartitions;
  const partition = input('partition', {
    class: 'short', type: 'number', min: 0, max: partitions - 1, required: !together,
    placeholder: together && 'All', value: query.get('partition') ?? (!together && '0'),
  });
  const start = query.get('from') ?? ['offset', 'time'].find((name) => query.has(name));
  const from = select({ name: 'from', value: start, onchange: chosen }, starts);
  const offset = input('offset', { class: 'short', type: 'number', min: 0, required: true, value: query.get('offset') ?? 0 });
  const givenTime = parseTime(query.get('time') ?? String(Date.now() - hour));
  const time = input('time', { class: 'record-time', required: true, title: timeHelp });
  time.value = givenTime ? timeText(givenTime) : query.get('time') ?? '';
  const key = input('key');
  const keyAs = select({ name: 'key_as', value: query.get('key_as') }, [['', 'Text'], ['hex', 'Hex']]);
  const header = input('header');
  const headerValue = input('header_value', { placeholder: 'Any' });
  const offsetField = field('Offset', offset);
  const timeField = field(`Time (${timeZone})`, time);

  /** @param {Event} event */
  function toggleTail({ target }) {
    // A tail from the earliest record would only skip all but the latest.
    if (target instanceof HTMLInputElement && target.checked && from.value === 'earliest') from.value = 'latest';
    chosen();
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    chosen();
  }

  // The browser would not submit a form whose last complaints still stand, so choices() does the validating.
  const form = h('form.stack.record-form', { novalidate: true, onsubmit },
    h('div.row.fields',
      field('Partition', partition), field('Start at', from), offsetField, timeField,
      checkbox('Live tail', { name: 'tail', checked: query.has('tail'), onchange: toggleTail })),
    h('div.row.fields',
      field('Search', input('search', { type: 'search', placeholder: 'In key, value or header' })),
      field('Exact key', key), field('Key as', keyAs), field('Header name', header), field('Header value', headerValue),
      h('button', 'Show')));

  /** @returns {Choices | null} */
  function choices() {
    offset.disabled = from.value !== 'offset';
    offsetField.hidden = offset.disabled;
    time.disabled = from.value !== 'time';
    timeField.hidden = time.disabled;

    const startTime = parseTime(time.value);
    const badHex = keyAs.value === 'hex' && !/^([0-9a-f]{2})*$/i.test(key.value.replace(/\s/g, ''));
    time.setCustomValidity(startTime ? '' : timeHelp);
    key.setCustomValidity(badHex ? 'Write the key as pairs of hex digits, like 00 ff.' : '');
    header.setCustomValidity(headerValue.value && !header.value ? 'Name the header whose value this is.' : '');
    if (!form.reportValidity()) return null;

    if (time.disabled || !startTime) return valuesOf(form);
    time.value = timeText(startTime);
    return { ...valuesOf(form), time: startTime.toISOString() };
  }

  // A complaint is about what was there before.
  form.addEventListener('input', () => [time, key, header].forEach((control) => control.setCustomValidity('')));
  return { form, choices };
}
