// A topic's settings, with its own first.

import { api } from '../lib/api.js';
import { confirmDialog, formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, duration } from '../lib/format.js';
import { live } from '../lib/live.js';
import { path, remember } from '../lib/route.js';
import { badge, button, card, empty, field, notice, searchBox, table, toast } from '../lib/ui.js';

const deletesRecords = new Set(['retention.ms', 'retention.bytes', 'cleanup.policy']);
const warning = 'Records that the new value no longer keeps are deleted for good.';

/** gloss says a large number of milliseconds or bytes in a larger unit. */
function gloss({ name, value }) {
  const n = Number(value);
  if (n > Number.MAX_SAFE_INTEGER || (n === -1 && name.includes('retention'))) return 'no limit';
  if (name.endsWith('.ms') && n >= 1000) return duration(n);
  return name.endsWith('.bytes') && n >= 1024 && bytes(n);
}

export default function settingsPage(root, { signal, query, topic }) {
  const address = path`/topics/${topic}/configs`;
  let search = query.get('search') ?? '';

  function changed(done, text) {
    if (!done) return;
    toast(text);
    settings.refresh();
  }

  const edit = async ({ name, value, documentation }) => changed(await formDialog({
    title: `Change ${name}`,
    body: [
      field('Value', h('input.mono', { name: 'value', value, autocomplete: 'off', spellcheck: 'false' }), documentation),
      deletesRecords.has(name) && notice('warn', warning),
    ],
    action: 'Save',
    submit: (form) => api.patch(address, { set: { [name]: form.value.trim() } }),
  }), `Changed ${name}.`);

  const revert = async ({ name }) => changed(await confirmDialog({
    title: `Return ${name} to its default?`,
    text: `The topic follows the brokers’ setting again. ${deletesRecords.has(name) ? warning : ''}`,
    action: 'Use the default',
    submit: () => api.patch(address, { delete: [name] }),
  }), `${name} has its default again.`);

  const columns = [
    { title: 'Setting', cell: (c) => [h('div.row', h('code', c.name), c.overridden && badge('set on this topic', 'info')), h('p.note', c.documentation)] },
    { title: 'Value', cell: (c) => [c.value ? h('code.setting', c.value) : h('span.absent', 'empty'), h('p.note', gloss(c))] },
    {
      class: 'fit',
      cell: (c) => h('div.actions',
        c.overridden && button('Revert', () => revert(c), { key: 'revert', class: 'small quiet', 'aria-label': `Revert ${c.name}` }),
        button('Change', () => edit(c), { class: 'small', 'aria-label': `Change ${c.name}` })),
    },
  ];
  const settings = live(signal, (round) => api.get(address, {}, round), ({ configs }) => {
    const shown = configs.filter((c) => c.name.includes(search.toLowerCase())).sort((a, b) => b.overridden - a.overridden);
    return card(null, shown.length ? table('Settings', columns, shown, (c) => c.name) : empty('No setting matches', 'The search looks in their names.'));
  }, 5000);
  root.append(h('div.row', searchBox('Search settings', search, (text) => { remember({ search: search = text }); settings.refresh(); })), settings);
}
