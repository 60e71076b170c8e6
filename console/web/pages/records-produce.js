// The form that writes a record.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { path } from '../lib/route.js';
import { checkbox, field, select, toast } from '../lib/ui.js';

function parseHeaders(text) {
  return text.split('\n').filter((line) => line.trim()).map((line) => {
    const [, key, value] = line.match(/^([^=]*)=(.*)$/s) ?? [];
    if (key === undefined) throw new Error(`the header “${line.slice(0, 40)}” has no value: write each as name=value`);
    return { key, value };
  });
}

/** produce resolves to whether a record was written. */
export function produce(topic, partitions) {
  const value = h('textarea', { name: 'value', rows: 6, spellcheck: 'false' });
  return formDialog({
    title: `Produce to ${topic}`,
    wide: true,
    body: [
      field('Key', h('input.mono', { name: 'key', placeholder: 'null', autocomplete: 'off', spellcheck: 'false' })),
      h('div', field('Value', value),
        checkbox('Null value (a tombstone)', { onchange: ({ target }) => { value.disabled = target.checked; } })),
      field('Headers', h('textarea', { name: 'headers', rows: 2, placeholder: 'name=value, one to a line', spellcheck: 'false' })),
      h('div.columns',
        field('Partition', h('input', { name: 'partition', type: 'number', min: 0, max: partitions - 1, placeholder: 'By key, or any' })),
        field('Written as', select({ name: 'encoding' }, [['text', 'Text'], ['hex', 'Hex']])),
        field('Wait for', select({ name: 'acks' }, [[-1, 'All in-sync replicas'], [1, 'The leader alone']])),
        field('Copies', h('input', { name: 'count', type: 'number', min: 1, max: 1000, value: 1, required: true }))),
    ],
    action: 'Produce',
    async submit(form) {
      const copies = Number(form.count);
      const { partition, offset } = await api.post(path`/topics/${topic}/records`, {
        key: form.key || undefined,
        value: form.value,
        headers: parseHeaders(form.headers),
        partition: form.partition ? Number(form.partition) : undefined,
        encoding: form.encoding,
        acks: Number(form.acks),
        count: copies,
      });
      toast(`Wrote ${count(copies, 'record')} to partition ${partition} at offset ${number(offset)}.`);
    },
  });
}
