// Numbers, sizes and times as people read them. Each function gives a dash for a figure that is not known.

/** @typedef {string | number | Date | null | undefined} Moment */

export const unknown = '–';

const whole = new Intl.NumberFormat('en-US');
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const conjunction = new Intl.ListFormat('en-GB');
const byteUnits = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
/** @type {[ms: number, name: string][]} */
const timeUnits = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's']];

/** @param {number} n */
const pad = (n, width = 2) => String(n).padStart(width, '0');

/**
 * isKnown is false for null, and for the -1 with which Kafka says that there is no such offset or broker.
 * @param {Figure} n
 * @returns {n is number}
 */
export const isKnown = (n) => n != null && n >= 0;

/** @param {Figure} n */
export const number = (n) => (isKnown(n) ? whole.format(n) : unknown);

/** @param {Figure} n */
export const compact = (n) => (isKnown(n) ? short.format(n) : unknown);

/**
 * @param {Figure} n
 * @param {string} one
 */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/**
 * figure shows a sum that may lack some of its parts, as "300" or "at least 300". A partial sum of zero says nothing, and
 * would look like health, so it is a dash.
 * @param {Figure} n
 * @param {boolean | undefined} partial
 * @param {(n: number) => string} [format]
 */
export function figure(n, partial, format = number) {
  if (!isKnown(n) || (partial && n === 0)) return unknown;
  return partial ? `at least ${format(n)}` : format(n);
}

/** @param {readonly (string | number)[]} items */
export const list = (items) => conjunction.format(items.map(String));

/** @param {readonly number[]} ids */
export const nameBrokers = (ids) => `${ids.length === 1 ? 'broker' : 'brokers'} ${list(ids)}`;

/** @param {Figure} n */
export function bytes(n) {
  if (!isKnown(n)) return unknown;
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), byteUnits.length - 1);
  const value = n / 1024 ** power;
  return `${Number(value.toFixed(power > 0 && value < 100 ? 1 : 0))} ${byteUnits[power]}`;
}

/** @param {Figure} ms */
export function duration(ms) {
  if (!isKnown(ms)) return unknown;
  const [size, unit] = timeUnits.find(([least]) => ms >= least) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(ms / size < 10 ? 1 : 0))} ${unit}`;
}

/** @param {Moment} when */
function dateOf(when) {
  const date = new Date(when ?? NaN);
  return Number.isNaN(date.getTime()) ? null : date;
}

/**
 * time is the local time of day, such as 14:03:07.412.
 * @param {Moment} when
 */
export function time(when) {
  const d = dateOf(when);
  return d ? `${pad(d.getHours())}:${pad(d.getMinutes())}:${pad(d.getSeconds())}.${pad(d.getMilliseconds(), 3)}` : unknown;
}

/** @param {Moment} when */
export function dateTime(when) {
  const d = dateOf(when);
  return d ? `${d.getFullYear()}-${pad(d.getMonth() + 1)}-${pad(d.getDate())} ${time(d)}` : unknown;
}

/** @param {Moment} when */
export function ago(when) {
  const date = dateOf(when);
  if (!date) return unknown;
  const seconds = Math.floor((Date.now() - date.getTime()) / 1000);
  return seconds < 2 ? 'just now' : `${duration(seconds * 1000)} ago`;
}

/**
 * sentence gives one of the API's messages a capital and a full stop.
 * @param {string} text
 */
export function sentence(text) {
  return text.replace(/^(?!kserve)[a-z](?=[a-z]*\b[ :,])/, (c) => c.toUpperCase()).replace(/(?<![.!?])$/, '.');
}
