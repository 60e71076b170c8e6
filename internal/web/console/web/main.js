// The frame around the pages: navigation, the cluster's health, and loading the page that the address names.

import { byId, h, render } from './lib/dom.js';
import { keepFocus } from './lib/focus.js';
import { showHealth } from './lib/health.js';
import { poll } from './lib/live.js';
import { current } from './lib/route.js';
import { empty, errorState } from './lib/ui.js';

// A page is a module in pages/ whose default export takes (root, {signal, query, ...the pattern's groups}).
const routes = [
  { nav: 'Overview', at: '/', module: 'overview' },
  { nav: 'Topics', at: '/topics', module: 'topics' },
  { under: 'Topics', pattern: /^\/topics\/(?<topic>[\w.-]+)(?:\/(?<tab>records|settings))?$/, module: 'topic' },
  { nav: 'Groups', at: '/groups', module: 'groups' },
  { under: 'Groups', at: '/group', module: 'group' },
  { nav: 'Clients', at: '/clients', module: 'clients' },
  { under: 'Clients', at: '/client-metrics', module: 'clients-metrics' },
  { under: 'Clients', at: '/tokens', module: 'tokens' },
  { nav: 'Trace', at: '/trace', module: 'trace' },
  { nav: 'Faults', at: '/faults', module: 'faults' },
  { nav: 'Timeline', at: '/timeline', module: 'timeline' },
];

const main = byId('page');
let visit = new AbortController();

/** @param {HashChangeEvent} [event] It is absent for the first page. */
async function show(event) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { at, query } = current();
  const route = routes.find((r) => r.at === at || r.pattern?.test(at));
  const section = route?.nav ?? route?.under;
  const parameters = route?.pattern?.exec(at)?.groups;
  const fromTab = document.activeElement?.closest('.tabs');
  document.title = `${parameters?.topic ?? section ?? 'Not found'} · kserve`;
  const sections = routes.filter((r) => r.nav);
  render(byId('nav'), sections.map((r) => h('a', { href: `#${r.at}`, 'aria-current': r.nav === section ? 'page' : null }, r.nav)));

  const root = h('div.stack');
  try {
    const page = route ? (await import(`./pages/${route.module}.js`)).default : notFound;
    if (signal.aborted) return;
    main.replaceChildren(root);
    const drawn = page(root, { signal, query, ...parameters });
    if (event) {
      const tab = fromTab && root.querySelector('.tabs [aria-current]');
      (tab instanceof HTMLElement ? tab : main).focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    await drawn;
  } catch (error) {
    // A browser remembers that a module failed to load, so only a reload tries again.
    if (!signal.aborted) main.replaceChildren(errorState(error, () => location.reload()));
  }
}

/** @param {HTMLElement} root */
function notFound(root) {
  root.append(empty('There is no such page', null, h('a', { href: '#/' }, 'Go to the overview')));
}

keepFocus();
byId('skip').addEventListener('click', () => main.focus());
addEventListener('hashchange', show);
show();
addEventListener('clusterchange', poll(new AbortController().signal, showHealth));
