// Writing records, and telling the user what became of them.

import { api } from '../lib/api.js';
import { ApiError, statusOf } from '../lib/errors.js';
import { count, duration, isKnown, number } from '../lib/format.js';
import { poll } from '../lib/live.js';
import { toast } from '../lib/ui.js';

// A write that waits to be committed is looked at this often and for this long, in ms, on whichever page the user is.
const watchPace = 1000;
const watchLimit = 600_000;

/**
 * awaitCommit says that a write waits in the leader's log, and then how it has ended. The write lies below the log end that is
 * seen first, so it is committed once the high watermark reaches that end in the same leader epoch.
 * @param {string} topic
 * @param {Schemas['UnsettledWrite']} write
 * @param {string} what
 */
function awaitCommit(topic, { partition, leader_epoch: epoch }, what) {
  const where = `partition ${partition} of ${topic}`;
  const waiting = toast(`The leader of ${where} has ${what} in its log, and waits for the in-sync replicas. Do not send again.`,
    'warn', { stays: true });
  const watch = new AbortController();
  const timer = setTimeout(() => {
    finish(`After ${duration(watchLimit)}, the write of ${what} to ${where} is not known to be committed. It may still be.`, 'warn');
  }, watchLimit);
  /** @type {number | undefined} */
  let end;

  /**
   * @param {string} text
   * @param {Tone} tone
   */
  function finish(text, tone) {
    clearTimeout(timer);
    watch.abort();
    waiting.remove();
    toast(text, tone, { stays: tone === 'warn' });
  }

  const tellDeleted = () => finish(`Topic ${topic} has been deleted, and ${what} with it.`, 'warn');

  poll(watch.signal, async (round) => {
    try {
      const [now] = (await api.get('/topics/{topic}/partitions', { topic, offset: partition, limit: 1 }, round)).partitions;
      if (!now || now.leader_epoch > epoch) {
        finish(`The leader of ${where} has changed, so it is not known whether it keeps ${what}. Look before you send again.`, 'warn');
      } else if (now.leader_epoch === epoch && isKnown(now.log_end) && isKnown(now.high_watermark)) {
        end ??= now.log_end;
        // A leader never shortens its log within an epoch, so a shorter one belongs to a new topic of the same name.
        if (now.log_end < end) tellDeleted();
        else if (now.high_watermark >= end) finish(`Wrote ${what} to ${where}: the in-sync replicas have caught up.`, 'ok');
      }
    } catch (error) {
      // Any other failure may pass, and the next round asks again.
      if (statusOf(error) === 404) tellDeleted();
    }
  }, watchPace);
}

/**
 * writeRecords returns once the records are in the leader's log, and tells the user so. It throws if they are not, or if that
 * is not known.
 * @param {string} topic
 * @param {Schemas['NewRecord']} record
 */
export async function writeRecords(topic, record) {
  const what = count(record.count ?? 1, 'record');
  try {
    const { partition, offset } = await api.post('/topics/{topic}/records', record, { topic });
    const caveat = record.acks === 1 ? ' Only the leader was waited for.' : '';
    toast(`Wrote ${what} to partition ${partition} at offset ${number(offset)}.${caveat}`);
  } catch (error) {
    if (!(error instanceof ApiError) || error.write?.outcome !== 'uncommitted') throw error;
    awaitCommit(topic, error.write, what);
  }
}
