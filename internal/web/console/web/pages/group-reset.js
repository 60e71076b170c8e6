// The dialog that moves a group's offsets.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, dateTime } from '../lib/format.js';
import { choice, field, notice, select, toast } from '../lib/ui.js';

const hour = 3_600_000;

/**
 * partitionsIn reads a list such as "0, 2". A blank one means all partitions, and gives undefined.
 * @param {string} text
 * @param {string} topic
 */
function partitionsIn(text, topic) {
  if (text.trim() === '') return undefined;
  if (topic === '') throw new Error('Name the topic that these partitions belong to.');
  const words = text.split(/[\s,]+/).filter(Boolean);
  if (words.length === 0 || !words.every((word) => /^\d{1,9}$/.test(word))) {
    throw new Error('Give the partitions as numbers, such as 0, 2.');
  }
  return words.map(Number);
}

/**
 * @param {string} name
 * @param {Record<string, string>} values
 */
async function send(name, values) {
  const topic = values.topic.trim();
  const outcome = await api.post('/group/reset', {
    name,
    to: values.to,
    offset: values.to === 'offset' ? Number(values.offset) : undefined,
    time: values.to === 'time' ? new Date(values.time).toISOString() : undefined,
    topic: topic || undefined,
    partitions: partitionsIn(values.partitions, topic),
  });
  toast(`Moved ${count(outcome.partitions, 'offset')}. The group is ${count(outcome.lag, 'offset')} behind there.`);
}

/**
 * resetDialog resolves to whether the offsets were moved.
 * @param {string} name
 */
export function resetDialog(name) {
  const anHourAgo = dateTime(Date.now() - hour).replace(' ', 'T');
  const offset = h('input', { name: 'offset', type: 'number', min: 0, required: true, value: 0 });
  const time = h('input', { name: 'time', type: 'datetime-local', step: 0.001, required: true, value: anHourAgo });
  const to = select({ name: 'to' }, [
    ['earliest', 'The earliest record'], ['latest', 'The end'], ['offset', 'An offset'], ['time', 'A time'],
  ]);
  const plain = { autocomplete: 'off', spellcheck: 'false' };
  return formDialog({
    title: 'Reset the group’s offsets?',
    body: [
      choice('Move to', to, ['Offset', offset, 'It is brought within each partition’s bounds.'], ['Time', time]),
      field('Topic', h('input', { name: 'topic', placeholder: 'All of the group’s topics', ...plain })),
      field('Partitions', h('input', { name: 'partitions', placeholder: 'All, with or without a commit', ...plain }), 'Such as 0, 2.'),
      notice('warn', 'Its consumers will read records again, or skip them. They must be stopped first. The present offsets are not kept.'),
    ],
    action: 'Reset',
    danger: true,
    tellsSuccess: true,
    submit: (values) => send(name, values),
  });
}
