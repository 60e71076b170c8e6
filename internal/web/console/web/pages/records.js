// A topic's records: from a place or a time, searched, or as they arrive.

import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { remember } from '../lib/route.js';
import { button, errorState } from '../lib/ui.js';
import { recordsForm } from './records-form.js';
import { produce } from './records-produce.js';
import { Reader } from './records-reader.js';
import { recordsView } from './records-view.js';

/**
 * @param {HTMLElement} root
 * @param {TopicVisit} visit
 */
export default async function recordsPage(root, visit) {
  try {
    showRecords(root, visit, await api.get('/topics/{topic}', { topic: visit.topic }, visit.signal));
  } catch (error) {
    render(root, errorState(error, () => {
      render(root);
      return recordsPage(root, visit);
    }));
  }
}

/**
 * @param {HTMLElement} root
 * @param {TopicVisit} visit
 * @param {{partitions: number, internal: boolean}} about
 */
function showRecords(root, { signal, query, topic }, { partitions, internal }) {
  const { form, choices } = recordsForm(query, partitions, read);
  const results = h('div.stack');
  let reading = new AbortController();
  let tailing = false;

  function read() {
    const chosen = choices();
    if (!chosen) return;
    remember(chosen);
    reading.abort();
    reading = new AbortController();
    const until = AbortSignal.any([signal, reading.signal]);
    const reader = new Reader(topic, chosen, until, draw);

    function draw() {
      if (!until.aborted) render(results, recordsView(reader, read));
    }

    tailing = reader.tailing;
    draw();
    reader.start();
  }

  async function write() {
    const written = await produce(topic, partitions);
    if (written && !tailing) read();
  }

  root.append(h('div.toolbar.record-toolbar', form, !internal && button('Produce a record', write, { class: 'primary' })), results);
  read();
}
