// The frame around the pages: navigation, the cluster's health, and loading the page that the address names.

import { api } from './lib/api.js';
import { h, render } from './lib/dom.js';
import { count } from './lib/format.js';
import { poll } from './lib/live.js';
import { current } from './lib/route.js';
import { badge, empty, errorState, notice } from './lib/ui.js';

// A page is a module in pages/ whose default export takes (root, {signal, query, ...the pattern's groups}).
const routes = [
  { nav: 'Overview', at: '/', module: 'overview' },
  { nav: 'Topics', at: '/topics', module: 'topics' },
  { under: 'Topics', pattern: /^\/topics\/(?<topic>[\w.-]+)(?:\/(?<tab>records|settings))?$/, module: 'topic' },
  { nav: 'Groups', at: '/groups', module: 'groups' },
  { under: 'Groups', at: '/group', module: 'group' },
  { nav: 'Clients', at: '/clients', module: 'clients' },
  { nav: 'Trace', at: '/trace', module: 'trace' },
  { nav: 'Faults', at: '/faults', module: 'faults' },
  { nav: 'Timeline', at: '/timeline', module: 'timeline' },
];

const byId = (id) => document.getElementById(id);
const main = byId('page');
let visit;

async function show(event) {
  visit?.abort();
  const { signal } = visit = new AbortController();
  const { at, query } = current();
  const route = routes.find((r) => r.at === at || r.pattern?.test(at));
  const section = route?.nav ?? route?.under;
  const parameters = route?.pattern?.exec(at).groups;
  const fromTab = document.activeElement?.closest('.tabs');
  document.title = `${parameters?.topic ?? section ?? 'Not found'} · kserve`;
  render(byId('nav'), routes.filter((r) => r.nav).map((r) => h('a', { href: `#${r.at}`, 'aria-current': r.nav === section ? 'page' : null }, r.nav)));

  const root = h('div.stack');
  try {
    const page = route ? (await import(`./pages/${route.module}.js`)).default : notFound;
    if (signal.aborted) return;
    main.replaceChildren(root);
    const drawn = page(root, { signal, query, ...parameters });
    if (event) {
      ((fromTab && root.querySelector('.tabs [aria-current]')) || main).focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    await drawn;
  } catch (error) {
    // A browser remembers that a module failed to load, so only a reload tries again.
    if (!signal.aborted) main.replaceChildren(errorState(error, () => location.reload()));
  }
}

function notFound(root) {
  root.append(empty('There is no such page', null, h('a', { href: '#/' }, 'Go to the overview')));
}

async function showHealth(signal) {
  let text, tone, silent = false;
  try {
    const { problems } = await api.get('/cluster', {}, signal);
    text = problems.length ? count(problems.length, 'problem') : 'Healthy';
    tone = problems.some((p) => p.severity === 'error') ? 'bad' : problems.length ? 'warn' : 'ok';
  } catch (error) {
    if (signal.aborted) return;
    silent = error.status === 0;
    [text, tone] = [silent ? 'No answer' : 'Not ready', 'bad'];
  }
  render(byId('health'), h('a', { href: '#/', 'aria-label': `Cluster: ${text}` }, badge(text, `dot ${tone}`)));
  render(byId('outage'), silent && notice('bad', h('strong', 'kserve is not answering. '), 'What you see may be out of date. This page keeps trying.'));
}

byId('skip').addEventListener('click', () => main.focus());
addEventListener('hashchange', show);
show();
addEventListener('clusterchange', poll(new AbortController().signal, showHealth));
