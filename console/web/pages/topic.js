// A topic's page: its name, and the tab that the address names.

import { api } from '../lib/api.js';
import { confirmDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { go, href, path, topicHref } from '../lib/route.js';
import { button, pageHead, tabs, toast } from '../lib/ui.js';

async function remove(topic) {
  const removed = await confirmDialog({
    title: `Delete ${topic}?`,
    text: 'All its records are deleted from every broker. This cannot be undone.',
    action: 'Delete topic',
    submit: () => api.delete(path`/topics/${topic}`),
  });
  if (!removed) return;
  toast(`Deleted ${topic}.`);
  go(href('/topics'));
}

export default async function topicPage(root, { signal, query, topic, tab = 'partitions' }) {
  const content = h('div.stack');
  root.append(
    pageHead([h('a.crumb', { href: href('/topics') }, 'Topics'), topic], null, button('Delete topic', () => remove(topic), { class: 'danger' })),
    tabs('Topic',
      ['Partitions', topicHref(topic), tab === 'partitions'],
      ['Records', topicHref(topic, 'records'), tab === 'records'],
      ['Settings', topicHref(topic, 'settings'), tab === 'settings']),
    content);
  const { default: page } = await import(`./${tab}.js`);
  if (!signal.aborted) await page(content, { signal, query, topic });
}
