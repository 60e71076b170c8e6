// Showing a key or a value, which the API gives as null or as {size, truncated, text or hex}.

import { h } from '../lib/dom.js';
import { userString, userText } from '../lib/text.js';

/** @typedef {Schemas['RecordBytes'] | null} Bytes */

// These bound what the browser has to lay out, whatever a record holds.
const previewLength = 200;
const maxText = 64 << 10;
const maxDump = 8 << 10;
const maxColoured = 5000;
const maxIndent = 24;

const jsonToken = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;

/**
 * @param {string} hex
 * @returns {string[]}
 */
const pairs = (hex) => hex.match(/../g) ?? [];

/**
 * textOf ends in an ellipsis if the server has cut the text, so that a space at the cut is not taken for a trailing one.
 * @param {Schemas['RecordBytes']} data
 */
export const textOf = ({ text = '', truncated }) => (truncated ? `${text}…` : text);

/**
 * preview is the start of the bytes, on one line.
 * @param {Bytes} data
 * @returns {Child}
 */
export function preview(data) {
  if (!data?.size) return h('span.absent', data ? 'empty' : 'null');
  if (!data.hex) return h('span.mono.line', userText(textOf(data), { most: previewLength }));
  const shown = pairs(data.hex.slice(0, previewLength));
  return [h('span.badge', 'hex'), ' ', h('span.mono.line', shown.join(' '), shown.length < data.size && ' …')];
}

/** @param {string} text */
function isJSON(text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

/**
 * indentJSON moves white space alone. Parsing would round large numbers, resolve escapes, and reorder or drop keys.
 * @param {string} text
 */
export function indentJSON(text) {
  const tokens = [...text.match(jsonToken) ?? []];
  const coloured = tokens.length <= maxColoured;
  let depth = 0;

  /** @param {number} step */
  function newline(step) {
    depth += step;
    return `\n${'  '.repeat(Math.min(depth, maxIndent))}`;
  }

  const parts = tokens.map((token, i) => {
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    if (token === ':') return ': ';
    if (/^[{[]/.test(token)) return token.replace(/\s/g, '');
    if (!coloured) return userString(token);
    if (!token.startsWith('"')) return h('span.json-literal', token);
    return h('span', { class: tokens[i + 1] === ':' ? 'json-key' : 'json-text' }, userText(token));
  });
  return h('pre.bytes', { tabindex: 0 }, coloured ? parts : parts.join(''));
}

/** @param {string} pair */
function letterOf(pair) {
  const code = parseInt(pair, 16);
  return code >= 32 && code < 127 ? String.fromCharCode(code) : '.';
}

/** @param {string} hex */
function hexDump(hex) {
  const lines = [...hex.match(/.{1,32}/g) ?? []].map(pairs).map((line, i) => {
    const position = (i * 16).toString(16).padStart(6, '0');
    return `${position}  ${line.join(' ').padEnd(47)}  ${line.map(letterOf).join('')}`;
  });
  return h('pre.bytes.dump', { tabindex: 0 }, lines.join('\n'));
}

/**
 * whole returns what the bytes are, the element that shows them, and whether it shows only their start.
 * @param {Bytes} data
 * @param {boolean} [asWritten] JSON keeps its own white space.
 * @returns {{format?: 'binary' | 'JSON' | 'text', element: HTMLElement, cut?: boolean}}
 */
export function whole(data, asWritten = false) {
  if (!data?.size) return { element: h('p', preview(data)) };
  if (data.hex) return { format: 'binary', element: hexDump(data.hex.slice(0, 2 * maxDump)), cut: data.truncated || data.size > maxDump };
  const text = textOf(data);
  const cut = data.truncated || text.length > maxText;
  const format = !cut && isJSON(text) ? 'JSON' : 'text';
  if (format === 'JSON' && !asWritten) return { format, element: indentJSON(text) };
  return { format, element: h('pre.bytes', { tabindex: 0 }, userText(text, { block: true, most: maxText })), cut };
}
