// The time at which to start reading, as people type and paste it.

import { dateTime } from '../lib/format.js';

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const written = /^(\d{4}-\d\d-\d\d)(?:[T\s]+(\d\d:\d\d)(?:(:\d\d)(?:[.,](\d{1,9}))?)?\s*(Z|UTC|[+-]\d\d:?\d\d)?)?$/i;
// kcat and Kafka's console consumer print milliseconds since 1970, and kcat starts at a time with s@.
const counted = /^(?:s@|(?:CreateTime|LogAppendTime):\s*)?(\d{1,14})$/;
// So many digits are seconds. As milliseconds they would be a day in early 1970.
const digitsOfSeconds = 10;

/**
 * parseTime takes a time as the table shows it, RFC 3339, or a count since 1970. Without a zone it is local.
 * @param {string} text
 * @returns {Date | null}
 */
export function parseTime(text) {
  const digits = counted.exec(text.trim())?.[1];
  if (digits) return new Date(Number(digits) * (digits.length === digitsOfSeconds ? 1000 : 1));
  const parts = written.exec(text.trim());
  if (!parts) return null;
  const [, day, minute = '00:00', second = ':00', fraction = '', zone = ''] = parts;
  const offset = zone.replace(/^(z|utc)$/i, 'Z').replace(/(\d\d)(\d\d)$/, '$1:$2');
  const time = new Date(`${day}T${minute}${second}.${fraction.padEnd(3, '0').slice(0, 3)}${offset}`);
  // Date would take 30 February for a day in March.
  const exists = !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day);
  return exists ? time : null;
}

/**
 * timeText is the local time, unless that is ambiguous because the clocks were put back.
 * @param {Date} time
 */
export function timeText(time) {
  const local = dateTime(time);
  return parseTime(local)?.getTime() === time.getTime() ? local : time.toISOString();
}
