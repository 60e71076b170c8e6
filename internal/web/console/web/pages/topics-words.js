// What the list of topics and a topic's own page both say of it.

import { h } from '../lib/dom.js';
import { bytes, figure } from '../lib/format.js';

/** spanNote explains the figure that is easily taken for a count of records. */
export const spanNote = () => h('p.note',
  'The offset span is the high watermarks minus the log starts. It is not a count of records: '
  + 'transaction markers, aborted records and records that compaction has removed all have offsets.');

/** @param {Schemas['Topic']} topic */
export const offsetSpan = (topic) => figure(topic.offset_span, topic.offset_span_partial);

/** @param {Schemas['Topic']} topic */
export const size = (topic) => figure(topic.size_bytes, topic.size_partial, bytes);
