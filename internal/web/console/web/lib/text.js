// Showing users' text, such as a key or a group's id, so that two texts that differ also look different, and so that
// neither changes the order of what stands around it.

import { h } from './dom.js';

// These scripts spell words with the zero-width joiner and non-joiner.
const joining = 'Arab Syrc Nkoo Mong Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Mymr Khmr'.split(' ')
  .map((script) => String.raw`\p{scx=${script}}`).join('');
const picture = String.raw`\p{Extended_Pictographic}(?:\p{Emoji_Modifier}|[\uFE0E\uFE0F])?`;
/** @param {string} letters */
const asTags = (letters) => String.fromCodePoint(...[...letters].map((letter) => 0xE0000 + letter.charCodeAt(0)));

// In these sequences an invisible character is a part of what is drawn, and so it is left alone.
const spelling = [
  String.raw`\u{1F3F4}(?:${['gbeng', 'gbsct', 'gbwls'].map(asTags).join('|')})\u{E007F}`, // the only flags that are made of tags
  String.raw`${picture}(?:\u200D${picture})*`,
  String.raw`[0-9#*]\uFE0F\u20E3`, // a keycap
  String.raw`\p{Ideographic}[\uFE00-\uFE02\u{E0100}-\u{E01EF}]`,
  String.raw`(?=\p{L})\p{sc=Mong}[\u180B-\u180F]`,
  String.raw`(?=[\p{L}\p{M}])[${joining}][\u200C\u200D](?=[${joining}])(?=[\p{L}\p{M}])`,
  String.raw`(?=\p{M})[${joining}]\u200D`, // a virama that ends a word
].join('|');

// U+2800 is the blank of Braille, and U+FFF9 to U+FFFC stand for annotations and objects.
const invisible = String.raw`(?! )[\p{Cc}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}\u2800\uFFF9-\uFFFC]`;

// The group "run" is one character that needs a mark, or several of the same.
const inLine = new RegExp(String.raw`${spelling}|(?<run>^ +|(?<! ) +$|(?<c>${invisible})\k<c>*)`, 'gu');
const inBlock = new RegExp(
  String.raw`${spelling}|(?<run>^ +|(?<! ) +(?=\n|$)|(?<!\t)\t+(?=\n|$)|(?<!\n)\n+$|(?![\t\n])(?<c>${invisible})\k<c>*)`, 'gu');

const rightToLeft = /[\u0590-\u08FF\uFB1D-\uFDFF\uFE70-\uFEFC\u{10800}-\u{10FFF}\u{1E800}-\u{1EFFF}]/u;

// A text with more marks than this gets them as plain text, which bounds the elements that the browser has to lay out.
const maxMarks = 1000;

/** @type {Record<string, [label: string, name: string]>} */
const known = {
  ' ': ['␣', 'space'],
  '\t': ['\\t', 'tab'],
  '\n': ['\\n', 'line feed'],
  '\r': ['\\r', 'carriage return'],
  '\u00A0': ['NBSP', 'no-break space'],
  '\u00AD': ['SHY', 'soft hyphen'],
  '\u200B': ['ZWSP', 'zero-width space'],
  '\u200C': ['ZWNJ', 'zero-width non-joiner'],
  '\u200D': ['ZWJ', 'zero-width joiner'],
  '\u200E': ['LRM', 'left-to-right mark'],
  '\u200F': ['RLM', 'right-to-left mark'],
  '\u202D': ['LRO', 'left-to-right override'],
  '\u202E': ['RLO', 'right-to-left override'],
  '\uFEFF': ['BOM', 'byte order mark'],
};

/** @typedef {{label: string, title: string}} Mark */

/**
 * @param {string} run one character, or several of the same
 * @returns {Mark}
 */
function markOf(run) {
  const characters = [...run];
  const point = run.codePointAt(0) ?? 0;
  const code = `U+${point.toString(16).toUpperCase().padStart(4, '0')}`;
  const [label, name] = known[String.fromCodePoint(point)] ?? [code, 'an invisible character'];
  return { label: characters.length > 1 ? `${label}×${characters.length}` : label, title: `${code}, ${name}` };
}

/**
 * split divides a text into what can be shown as it is, and marks for the rest.
 * @param {string} text
 * @param {RegExp} pattern
 */
function split(text, pattern) {
  /** @type {(string | Mark)[]} */
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    const run = match.groups?.run;
    if (!run) continue;
    parts.push(text.slice(done, match.index), markOf(run));
    done = match.index + run.length;
  }
  parts.push(text.slice(done));
  return parts;
}

/** @param {(string | Mark)[]} parts */
const spelledOut = (parts) => parts.map((part) => (typeof part === 'string' ? part : `⟨${part.label}⟩`)).join('');

/**
 * startOf returns a text that is longer than most as its start and an ellipsis. It never cuts a character in two.
 * @param {string} text
 * @param {number} most
 */
const startOf = (text, most) => (text.length > most ? `${text.slice(0, most).replace(/[\uD800-\uDBFF]$/, '')}…` : text);

/**
 * withFirmQuotes keeps the strings of JSON in their order. Two in a right-to-left script would otherwise change places.
 * @param {string} text
 * @returns {Child}
 */
function withFirmQuotes(text) {
  if (!rightToLeft.test(text)) return text;
  return text.split(/(")/).map((piece) => (piece === '"' ? h('bdo', { dir: 'ltr' }, piece) : piece));
}

/**
 * userText returns an element that shows a text with all its white space, and with a mark in place of each character that is
 * invisible or changes the direction of writing. A block keeps its tabs and line breaks, and any other text is one line.
 * @param {string} text
 * @param {{block?: boolean, most?: number}} [options] most is the length at which the text is cut
 */
export function userText(text, { block = false, most = Infinity } = {}) {
  const parts = split(startOf(text, most), block ? inBlock : inLine);
  const plain = !block && /^[{[]/.test(text) ? withFirmQuotes : String;
  const content = parts.length > 2 * maxMarks
    ? spelledOut(parts)
    : parts.map((part) => (typeof part === 'string' ? plain(part) : h('bdi.invisible', { dir: 'ltr', title: part.title }, part.label)));
  // Only a text that begins with a word takes its direction from that word. JSON and the like run from left to right.
  return h('bdi.verbatim', { dir: /^\p{L}/u.test(text) ? 'auto' : 'ltr' }, content);
}

/**
 * userString is userText for places that take no elements, such as a dialog's title, a toast, an option or an attribute.
 * @param {string} text
 * @param {{most?: number}} [options]
 */
export function userString(text, { most = Infinity } = {}) {
  const shown = spelledOut(split(startOf(text, most), inLine));
  return rightToLeft.test(shown) ? `\u2068${shown}\u2069` : shown; // between these two, a text is ordered by itself
}
