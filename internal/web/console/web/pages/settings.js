// A topic's settings, with its own first.

import { api } from '../lib/api.js';
import { confirmDialog, formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, duration } from '../lib/format.js';
import { live } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { badge, button, card, empty, field, notice, searchBox, table, toast } from '../lib/ui.js';

const deletesRecords = new Set(['retention.ms', 'retention.bytes', 'cleanup.policy']);
const warning = 'Records that the new value no longer keeps are deleted for good.';

/**
 * gloss says a large number of milliseconds or bytes in a larger unit.
 * @param {Schemas['Config']} config
 */
function gloss({ name, value }) {
  const n = Number(value);
  if (n > Number.MAX_SAFE_INTEGER || (n === -1 && name.includes('retention'))) return 'no limit';
  if (name.endsWith('.ms') && n >= 1000) return duration(n);
  return name.endsWith('.bytes') && n >= 1024 && bytes(n);
}

/**
 * @param {HTMLElement} root
 * @param {TopicVisit} visit
 */
export default function settingsPage(root, { signal, query, topic }) {
  let search = query.get('search') ?? '';

  /** @param {Schemas['ConfigChange']} change */
  const configure = (change) => api.patch('/topics/{topic}/configs', change, { topic });

  /**
   * @param {unknown} done
   * @param {string} text
   */
  function changed(done, text) {
    if (!done) return;
    toast(text);
    settings.refresh();
  }

  /** @param {Schemas['Config']} config */
  const edit = async ({ name, value, documentation }) => changed(await formDialog({
    title: `Change ${name}`,
    body: [
      field('Value', h('input.mono', { name: 'value', value, autocomplete: 'off', spellcheck: 'false' }), documentation),
      deletesRecords.has(name) && notice('warn', warning),
    ],
    action: 'Save',
    submit: (form) => configure({ set: { [name]: form.value.trim() } }),
  }), `Changed ${name}.`);

  /** @param {Schemas['Config']} config */
  const revert = async ({ name }) => changed(await confirmDialog({
    title: `Return ${name} to its default?`,
    text: `The topic follows the brokers’ setting again. ${deletesRecords.has(name) ? warning : ''}`,
    action: 'Use the default',
    submit: () => configure({ delete: [name] }),
  }), `${name} has its default again.`);

  /** @type {Column<Schemas['Config']>[]} */
  const columns = [
    {
      title: 'Setting',
      cell: (c) => [h('div.row', h('code', c.name), c.overridden && badge('set on this topic', 'info')), h('p.note', c.documentation)],
    },
    { title: 'Value', cell: (c) => [c.value ? h('code.setting', c.value) : h('span.absent', 'empty'), h('p.note', gloss(c))] },
    {
      class: 'fit',
      cell: (c) => h('div.actions',
        c.overridden && button('Revert', () => revert(c), { key: 'revert', class: 'small quiet', 'aria-label': `Revert ${c.name}` }),
        button('Change', () => edit(c), { class: 'small', 'aria-label': `Change ${c.name}` })),
    },
  ];
  const settings = live(signal, (round) => api.get('/topics/{topic}/configs', { topic }, round), ({ configs }) => {
    const shown = configs.filter((c) => c.name.includes(search.toLowerCase())).sort((a, b) => Number(b.overridden) - Number(a.overridden));
    if (shown.length === 0) return card(null, empty('No setting matches', 'The search looks in their names.'));
    return card(null, table('Settings', columns, shown, (c) => c.name));
  }, 5000);

  /** @param {string} text */
  function find(text) {
    search = text;
    remember({ search });
    settings.refresh();
  }
  root.append(h('div.row', searchBox('Search settings', search, find)), settings);
}
