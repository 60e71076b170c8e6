// Showing a key or a value, which the API gives as null or as {size, truncated, text or hex}.

import { h } from '../lib/dom.js';

// These bound what the browser has to lay out, whatever a record holds.
const previewLength = 200, maxText = 64 << 10, maxDump = 8 << 10, maxColoured = 5000, maxIndent = 24;

const jsonToken = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const pairs = (hex) => hex.match(/../g) ?? [];

/** preview is the start of the bytes, on one line. */
export function preview(data) {
  if (!data?.size) return h('span.absent', data ? 'empty' : 'null');
  if (data.hex) return [h('span.badge', 'hex'), ' ', h('span.mono.line', pairs(data.hex.slice(0, previewLength)).join(' '))];
  return h('span.mono.line', data.text?.slice(0, previewLength));
}

function isJSON(text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

/** indentJSON moves white space alone. Parsing would round large numbers, and reorder or drop keys. */
export function indentJSON(text) {
  const tokens = text.match(jsonToken);
  let depth = 0;
  const newline = (step) => `\n${'  '.repeat(Math.min(depth += step, maxIndent))}`;
  const parts = tokens.map((token, i) => {
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    if (token === ':') return ': ';
    if (tokens.length > maxColoured || /^[{[]/.test(token)) return token;
    return h('span', { class: tokens[i + 1] === ':' ? 'json-key' : token[0] === '"' ? 'json-text' : 'json-literal' }, token);
  });
  return h('pre.bytes', { tabindex: 0 }, tokens.length > maxColoured ? parts.join('') : parts);
}

function hexDump(hex) {
  const letter = (code) => (code >= 32 && code < 127 ? String.fromCharCode(code) : '.');
  const lines = hex.match(/.{1,32}/g).map(pairs).map((line, i) =>
    `${(i * 16).toString(16).padStart(6, '0')}  ${line.join(' ').padEnd(47)}  ${line.map((pair) => letter(parseInt(pair, 16))).join('')}`);
  return h('pre.bytes.dump', { tabindex: 0 }, lines.join('\n'));
}

/** whole returns how the bytes are shown, the element that shows them, and whether it shows only their start. */
export function whole(data) {
  if (!data?.size) return { element: h('p', preview(data)) };
  const { hex, text, truncated } = data;
  if (hex) return { format: 'binary', element: hexDump(hex.slice(0, 2 * maxDump)), cut: data.size > maxDump };
  const cut = truncated || text.length > maxText;
  if (!cut && isJSON(text)) return { format: 'JSON', element: indentJSON(text) };
  return { format: 'text', element: h('pre.bytes', { tabindex: 0 }, text.slice(0, maxText)), cut };
}
