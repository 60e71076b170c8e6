// A topic's page: its name, what can be done to it, and the tab that the address names.

import { api } from '../lib/api.js';
import { confirmDialog, formDialog } from '../lib/dialog.js';
import { h, render } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { poll } from '../lib/live.js';
import { go, href, topicHref } from '../lib/route.js';
import { button, field, notice, pageHead, tabs, toast } from '../lib/ui.js';

/** @param {string} topic */
async function remove(topic) {
  const removed = await confirmDialog({
    title: `Delete ${topic}?`,
    text: 'All its records are deleted from every broker. This cannot be undone.',
    action: 'Delete topic',
    submit: () => api.delete('/topics/{topic}', { topic }),
  });
  if (!removed) return;
  toast(`Deleted ${topic}.`);
  go(href('/topics'));
}

/** @param {string} topic */
async function addPartitions(topic) {
  const { partitions } = await api.get('/topics/{topic}', { topic });
  const total = h('input', { name: 'total', type: 'number', min: partitions + 1, value: partitions + 1, required: true });
  const grown = await formDialog({
    title: `Add partitions to ${topic}`,
    body: [
      field('Partitions in all', total, `It has ${count(partitions, 'partition')} now. Partitions cannot be removed again.`),
      notice('warn', 'Producers choose a key’s partition by the number of partitions, so this moves many keys to another one. '
        + 'Records that are written already stay where they are. A key’s new records may then be read before its old ones, '
        + 'and compaction will not replace the old ones.'),
    ],
    action: 'Add',
    submit: (values) => api.post('/topics/{topic}/partitions', { partitions: Number(values.total) }, { topic }),
  });
  if (typeof grown !== 'object') return;
  toast(`Topic ${topic} has ${count(grown.partitions, 'partition')} now.`);
  // The other tabs read the number of partitions only once.
  go(topicHref(topic));
}

/**
 * actions returns an element that gets its buttons once it is known which changes the topic allows.
 * @param {AbortSignal} signal
 * @param {string} topic
 */
function actions(signal, topic) {
  const element = h('div.row');
  const known = new AbortController();
  poll(AbortSignal.any([signal, known.signal]), async (round) => {
    // The tab below tells of a failure.
    const about = await api.get('/topics/{topic}', { topic }, round).catch(() => null);
    if (!about) return;
    known.abort();
    render(element,
      !about.internal && button('Add partitions', () => addPartitions(topic)),
      about.deletable && button('Delete topic', () => remove(topic), { class: 'danger' }));
  });
  return element;
}

/**
 * @param {HTMLElement} root
 * @param {TopicVisit} visit
 */
export default async function topicPage(root, { signal, query, topic, tab = 'partitions' }) {
  const content = h('div.stack');
  root.append(
    pageHead([h('a.crumb', { href: href('/topics') }, 'Topics'), topic], null, actions(signal, topic)),
    tabs('Topic',
      ['Partitions', topicHref(topic), tab === 'partitions'],
      ['Records', topicHref(topic, 'records'), tab === 'records'],
      ['Settings', topicHref(topic, 'settings'), tab === 'settings']),
    content);
  const { default: page } = await import(`./${tab}.js`);
  if (!signal.aborted) await page(content, { signal, query, topic });
}
