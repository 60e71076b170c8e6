// What is happening in a partition, in words for somebody who has not met the high watermark before.

import { count, list, number } from '../lib/format.js';

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const isHeld = (replica) => replica.faults.some((f) => f.kind === 'hold');

/** about names replicas' brokers in place of %, and picks from each {one|many} by how many they are. */
function about(replicas, text) {
  return capital(text.replace('%', `{broker|brokers} ${list(replicas.map((r) => r.broker))}`)
    .replace(/\{(.*?)\|(.*?)\}/g, (_, one, many) => (replicas.length === 1 ? one : many)));
}

/** explain takes a partition whose replicas carry their brokers' `faults`, and tells of the gravest thing that holds. */
export function explain(p) {
  const inSync = p.replicas.filter((r) => r.in_sync);
  const out = p.replicas.filter((r) => !r.in_sync);
  const mark = number(p.high_watermark);
  const hidden = count(p.log_end - p.high_watermark, 'record');
  const say = (state, tone, ...text) => ({ state, tone, text: text.filter(Boolean).join(' ') });

  if (p.leader < 0) {
    const able = p.replicas.filter((r) => r.in_sync || r.eligible);
    return say('Offline', 'bad', 'There is no leader, so nobody can write or read. Only a replica that has every committed record may lead.',
      able.length && about(able, 'The partition waits for {|one of }% to come back.'));
  }
  if (p.high_watermark < 0) {
    return say('Leader silent', 'bad', `Broker ${p.leader} is to lead, but does not answer for this partition.`,
      inSync.length > 1 ? 'If it stays away, the controller elects an in-sync follower, which has every record below the high watermark.' : 'No follower is in sync to take over.');
  }
  if (inSync.length < p.min_insync_replicas) {
    return say('Below minimum', 'bad', `Only ${count(inSync.length, 'replica is', 'replicas are')} in sync, and min.insync.replicas asks for ${p.min_insync_replicas}.`,
      `Until more catch up, the high watermark stays at ${mark} and writes with acks=all are refused.`,
      p.log_end > p.high_watermark && `Consumers cannot see the ${hidden} past it.`);
  }

  // Under load a follower is always a moment behind. That is told of only if something is wrong with it.
  const stuck = inSync.filter((r) => !r.leader && (isHeld(r) || !r.reachable));
  const awaited = stuck.filter((r) => r.log_end < p.log_end);
  if (awaited.length && p.log_end > p.high_watermark) {
    return say('Watermark waits', 'warn',
      about(awaited, `The high watermark waits at ${mark} for %, which still {counts|count} as in sync but {has|have} stopped copying.`),
      `The leader has ${hidden} more, which consumers cannot see, and acks=all waits too.`,
      about(awaited, 'The watermark moves when {the follower catches|the followers catch} up, or {is|are} dropped from the in-sync replicas after replica.lag.time.max.ms.'));
  }
  if (stuck.length) {
    return say('Follower stalled', 'warn', about(stuck, '% {has|have} stopped copying, but {lacks|lack} nothing yet and so {is|are} still in sync.'),
      'Send some records, and see the high watermark stay behind.');
  }
  if (out.length) {
    return say('Under-replicated', 'warn', about(out, '% {is|are} out of sync, so the high watermark no longer waits for {it|them}.'),
      about(inSync, 'A record now counts as committed once % {has|have} it.'), 'A follower that catches up is in sync again.');
  }
  if (p.replicas.length === 1) {
    return say('In sync', 'ok', 'The only replica has nobody to wait for, so the high watermark follows its log end.',
      'Give a topic a replication factor of 3 to see it wait for followers.');
  }
  return say('In sync', 'ok', 'Consumers read up to the high watermark: the offset that every in-sync replica has reached.',
    p.log_end === 0 ? 'Send some records, and see the followers copy them.' : 'Hold back a follower and send some records to see it wait.');
}
