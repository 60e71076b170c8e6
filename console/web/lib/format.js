// Numbers, sizes and times as people read them. The API says -1 for a number that is not known.

export const unknown = '–';

const whole = new Intl.NumberFormat('en-US');
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const conjunction = new Intl.ListFormat('en-GB');
const pad = (n, width = 2) => String(n).padStart(width, '0');

export const number = (n) => (n == null || n < 0 ? unknown : whole.format(n));
export const compact = (n) => short.format(n);
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const list = (items) => conjunction.format(items.map(String));

export function bytes(n) {
  if (n == null || n < 0) return unknown;
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  const value = n / 1024 ** power;
  return `${Number(value.toFixed(power > 0 && value < 100 ? 1 : 0))} ${units[power]}`;
}

export function duration(ms) {
  const [size, unit] = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's']].find(([least]) => ms >= least) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(ms / size < 10 ? 1 : 0))} ${unit}`;
}

/** time is the local time of day, such as 14:03:07.412. */
export function time(when) {
  const d = new Date(when);
  return `${pad(d.getHours())}:${pad(d.getMinutes())}:${pad(d.getSeconds())}.${pad(d.getMilliseconds(), 3)}`;
}

export function dateTime(when) {
  const d = new Date(when);
  return Number.isNaN(d.getTime()) ? unknown : `${d.getFullYear()}-${pad(d.getMonth() + 1)}-${pad(d.getDate())} ${time(d)}`;
}

export function ago(when) {
  const seconds = Math.floor((Date.now() - new Date(when)) / 1000);
  return seconds < 2 ? 'just now' : `${duration(seconds * 1000)} ago`;
}

/** sentence gives one of the API's messages a capital and a full stop. */
export const sentence = (text) => text.replace(/^(?!kserve)[a-z](?=[a-z]*\b[ :,])/, (c) => c.toUpperCase()).replace(/(?<![.!?])$/, '.');
