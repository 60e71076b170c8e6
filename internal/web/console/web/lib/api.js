// The client of /api/v1. It asks for the token when the server wants one, and then repeats the request.

import { formDialog } from './dialog.js';
import { h } from './dom.js';
import { ApiError, NodeDownError } from './errors.js';
import { poll } from './live.js';
import { withQuery } from './route.js';
import { field } from './ui.js';

/** @typedef {{query?: object, body?: unknown, signal?: AbortSignal}} Options */

// The server gives up on a request after 10 s, so one that takes longer to begin its answer will get none.
const patience = 12_000;
// A change, such as a restart, has a minute more.
const changePatience = patience + 60_000;

/**
 * The token lasts as long as the tab. Where storage is blocked, it lasts as long as the page.
 * @returns {Record<string, string | undefined>}
 */
function tokenStorage() {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
}

const storage = tokenStorage();
/** @type {Promise<unknown> | null} */
let asking = null;

/**
 * @param {string} method
 * @param {string} url
 * @param {{body?: unknown, signal?: AbortSignal, token?: string}} options
 */
async function send(method, url, { body, signal, token }) {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), method === 'GET' ? patience : changePatience);
  try {
    return await fetch(`api/v1${url}`, {
      method,
      keepalive: method === 'DELETE', // so that a tab that closes can still end its trace
      body: body ? JSON.stringify(body) : null,
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: signal ? AbortSignal.any([silence.signal, signal]) : silence.signal,
    });
  } catch {
    signal?.throwIfAborted();
    if (method === 'GET') throw new ApiError(0, 'kserve is not answering');
    throw new ApiError(0, 'kserve is not answering, so it is not known whether this was done: look before you try again',
      { unanswered: true });
  } finally {
    clearTimeout(timer);
  }
}

/** askForToken returns once it has the token, or the server no longer needs one, as when its quorum is back. */
async function askForToken() {
  const needed = new AbortController();
  poll(needed.signal, async (signal) => {
    const response = await send('GET', '/cluster', { signal }).catch(() => null);
    if (response?.ok) needed.abort();
  });
  await formDialog({
    title: 'This server needs a token',
    body: [
      h('p', 'It is the value of ', h('code', '--http-token'), ', or else in the file ', h('code', 'http-token'),
        ' of the data directory. It is kept until you close this tab.'),
      h('p', 'A server on loopback asks for it while its cluster is secured, and while it cannot tell, as when the quorum is down.'),
      field('Token', h('input', { name: 'token', type: 'password', required: true, autocomplete: 'off' })),
    ],
    action: 'Continue',
    required: true,
    until: needed.signal,
    async submit(values) {
      const token = values.token.trim();
      if (!/^[!-~]+$/.test(token)) throw new Error('a token is one word of ASCII letters, digits and punctuation');
      if ((await send('GET', '/faults', { token })).status === 401) throw new Error('that is not this server’s token');
      storage.kserveToken = token;
    },
  });
  needed.abort();
  asking = null;
}

/**
 * address puts the parameters that the route names in braces into its path, and the others into the query.
 * @param {string} route
 * @param {object} [parameters]
 */
function address(route, parameters) {
  /** @type {Record<string, unknown>} */
  const query = { ...parameters };
  const path = route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = String(query[name]);
    // A browser would resolve these, and so ask for another route.
    if (['', '.', '..'].includes(value)) throw new ApiError(400, `there is no ${name} "${value}": check its name`);
    delete query[name];
    return encodeURIComponent(value);
  });
  return withQuery(path, query);
}

/**
 * request returns the Response of a request that succeeded, for answers that are not JSON. Otherwise it throws.
 * @param {string} method
 * @param {string} route
 * @param {Options} [options] Its query holds the parameters of the path too.
 */
export async function request(method, route, { query, body, signal } = {}) {
  for (;;) {
    await asking;
    const token = storage.kserveToken;
    const response = await send(method, address(route, query), { body, signal, token });
    if (response.ok && method !== 'GET') dispatchEvent(new Event('clusterchange'));
    if (response.ok) return response;
    const failure = await response.json().catch(() => ({}));
    // While the node is down, a token is worth asking for only in order to heal it.
    if (failure.node_down && !route.startsWith('/faults')) throw new NodeDownError();
    if (response.status !== 401) {
      throw new ApiError(response.status, failure.message ?? `the server answered with status ${response.status}`,
        { write: failure.write });
    }
    if (token === storage.kserveToken) asking ??= askForToken();
  }
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Options} options
 */
async function json(method, route, options) {
  const response = await request(method, route, options);
  return response.status === 204 ? null : response.json();
}

/** api takes routes as openapi.json spells them: api.get('/topics/{topic}/partitions', { topic, limit }, signal). */
export const api = {
  /** @type {<R extends Route<'get'>>(route: R, query?: RouteParameters<'get', R>, signal?: AbortSignal) => Promise<Answer<'get', R>>} */
  get: (route, query, signal) => json('GET', route, { query, signal }),
  /**
   * @type {<R extends Route<'post'>>(route: R, body?: RequestBody<'post', R>, query?: RouteParameters<'post', R>)
   *   => Promise<Answer<'post', R>>}
   */
  post: (route, body, query) => json('POST', route, { body, query }),
  /**
   * @type {<R extends Route<'patch'>>(route: R, body: RequestBody<'patch', R>, query?: RouteParameters<'patch', R>)
   *   => Promise<Answer<'patch', R>>}
   */
  patch: (route, body, query) => json('PATCH', route, { body, query }),
  /** @type {<R extends Route<'delete'>>(route: R, query?: RouteParameters<'delete', R>) => Promise<Answer<'delete', R>>} */
  delete: (route, query) => json('DELETE', route, { query }),
};
