// Following what happens as it happens. A browser opens only six connections to a server, for all its tabs together, so no
// page holds one open: each asks often, and is answered at once.

import { api, request } from './api.js';
import { statusOf } from './errors.js';

/** @typedef {(error: unknown, retrying: boolean) => void} Failed */

// These are the pauses, in ms, after a step that has succeeded and after one that has failed.
const pace = 250;
const retryPace = 1000;

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * follow calls step again and again until signal aborts, in a hidden tab too. It outlasts a failure that may pass, such
 * as a restart of kserve, and ends after one that cannot.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<unknown>} step
 * @param {Failed} failed
 */
export async function follow(signal, step, failed) {
  while (!signal.aborted) {
    try {
      await step(signal);
      await sleep(pace);
    } catch (error) {
      if (signal.aborted) return;
      const retrying = statusOf(error) !== 400 && statusOf(error) !== 404;
      failed(error, retrying);
      if (!retrying) return;
      await sleep(retryPace);
    }
  }
}

/**
 * followTrace calls took after every poll, with the JSON of each new event. Its `resumed` says that the trace had to be
 * begun again, so that requests before these may be missing. Its `upTo` is a time up to which the server has handed over all
 * that it had. That is when the poll was sent, since the answer may be slow to arrive.
 * @param {AbortSignal} signal
 * @param {RouteParameters<'post', '/traces'>} filter
 * @param {{took: (lines: string[], resumed: boolean, upTo: string) => void, failed: Failed}} listener
 */
export async function followTrace(signal, filter, { took, failed }) {
  let id = '';
  let begun = false;

  function end() {
    // The server soon ends a trace that nobody polls, so a failure here does no harm.
    if (id) api.delete('/traces/{id}', { id }).catch(() => {});
    id = '';
  }

  async function begin() {
    const sent = new Date().toISOString();
    id = (await api.post('/traces', undefined, filter)).id;
    if (!signal.aborted) took([], begun, sent);
    begun = true;
  }

  async function read() {
    const sent = new Date().toISOString();
    try {
      const response = await request('GET', '/traces/{id}', { query: { id }, signal });
      const lines = (await response.text()).split('\n').slice(0, -1);
      if (!signal.aborted) took(lines, false, sent);
    } catch (error) {
      // The answer that failed may have held events, so the trace is not continued as if none were missing.
      end();
      if (statusOf(error) !== 404) throw error;
    }
  }

  addEventListener('pagehide', end, { signal });
  await follow(signal, () => (id ? read() : begin()), failed);
  end();
}
