// The client of /api/v1. It asks for the token when the server wants one, and then repeats the request.

import { formDialog } from './dialog.js';
import { h } from './dom.js';
import { withQuery } from './route.js';
import { field } from './ui.js';

/** An ApiError has the server's message and status, or status 0 if there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The server gives up on a request after 10 s, so one that takes longer to begin its answer will get none.
const patience = 12_000;
// The token lasts as long as the tab. Where storage is blocked, it lasts as long as the page.
const storage = (() => { try { return sessionStorage; } catch { return {}; } })();
let asking = null;

async function send(method, url, { body, signal, token }) {
  const silence = new AbortController();
  const timer = method === 'GET' ? setTimeout(() => silence.abort(), patience) : 0;
  try {
    return await fetch(`api/v1${url}`, {
      method,
      body: body && JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.any([silence.signal, signal].filter(Boolean)),
    });
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, 'kserve is not answering');
  } finally {
    clearTimeout(timer);
  }
}

function askForToken() {
  return formDialog({
    title: 'This server needs a token',
    body: [
      h('p', 'It is the value of ', h('code', '--http-token'), ', or else in the file ', h('code', 'http-token'),
        ' of the data directory. It is kept until you close this tab.'),
      h('p', 'A server on loopback asks for it while its cluster is secured, and while it cannot tell, as when the quorum is down.'),
      field('Token', h('input', { name: 'token', type: 'password', required: true, autocomplete: 'off' })),
    ],
    action: 'Continue',
    required: true,
    async submit(values) {
      const token = values.token.trim();
      if (!/^[!-~]+$/.test(token)) throw new Error('a token is one word of ASCII letters, digits and punctuation');
      if ((await send('GET', '/faults', { token })).status === 401) throw new Error('that is not this server’s token');
      storage.kserveToken = token;
    },
  });
}

/** request returns the Response of a request that succeeded, for streams and downloads. Otherwise it throws. */
export async function request(method, path, { query, body, signal } = {}) {
  for (;;) {
    await asking;
    const token = storage.kserveToken;
    const response = await send(method, withQuery(path, query), { body, signal, token });
    if (response.ok && method !== 'GET') dispatchEvent(new Event('clusterchange'));
    if (response.ok) return response;
    if (response.status !== 401) {
      const failure = await response.json().catch(() => ({}));
      throw new ApiError(response.status, failure.message ?? `the server answered with status ${response.status}`);
    }
    if (token === storage.kserveToken) asking ??= askForToken().finally(() => { asking = null; });
  }
}

async function json(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const api = {
  get: (path, query, signal) => json('GET', path, { query, signal }),
  post: (path, body) => json('POST', path, { body }),
  patch: (path, body) => json('PATCH', path, { body }),
  delete: (path) => json('DELETE', path),
};
