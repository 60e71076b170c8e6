// What a request can throw, and how to read whatever was caught.

import { sentence } from './format.js';

/** An ApiError has the server's message and status, or status 0 if there was no answer. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {{write?: Schemas['UnsettledWrite'], unanswered?: boolean}} [doubt] Either says that a change may have been made.
   */
  constructor(status, message, { write, unanswered = false } = {}) {
    super(message);
    this.status = status;
    this.write = write;
    this.uncertain = unanswered || write !== undefined;
  }
}

/** A NodeDownError says that the node of the console's own process is down, while the others may be well. */
export class NodeDownError extends ApiError {
  constructor() {
    super(503, 'this node is down and cannot see the others');
  }
}

/** @param {unknown} error */
export const isNodeDown = (error) => error instanceof NodeDownError;

/**
 * statusOf is undefined for an error that did not come from a request.
 * @param {unknown} error
 */
export const statusOf = (error) => (error instanceof ApiError ? error.status : undefined);

/**
 * isRefusal says that the server has found fault with the request itself.
 * @param {unknown} error
 */
export const isRefusal = (error) => error instanceof ApiError && error.status >= 400 && error.status < 500;

/**
 * toneOf shows a change that may have been made as a warning, and not as a failure.
 * @param {unknown} error
 * @returns {Tone}
 */
export const toneOf = (error) => (error instanceof ApiError && error.uncertain ? 'warn' : 'bad');

/**
 * messageOf is the error's message as a sentence.
 * @param {unknown} error
 */
export const messageOf = (error) => sentence(error instanceof Error ? error.message : String(error));
