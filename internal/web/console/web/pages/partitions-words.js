// What is happening in a partition, in words for somebody who has not met the high watermark before.

import { count, duration, isKnown, nameBrokers, number } from '../lib/format.js';

/** @typedef {Schemas['Replica'] & {faults: Schemas['Fault'][]}} Replica A replica, with the faults in force on its broker. */
/** @typedef {Omit<Schemas['Partition'], 'replicas'> & {replicas: Replica[]}} Partition */
/** @typedef {{state: string, tone: Tone, text: string}} Story */

/**
 * The words for each kind of fault, and for each trouble that the API tells of.
 * @type {Record<string, {label: string, clause: string}>}
 */
const causes = {
  hold: { label: 'Held back', clause: 'is held back' },
  kill: { label: 'Killed', clause: 'has been killed' },
  stop: { label: 'Stopped', clause: 'has been stopped' },
  pause: { label: 'Paused', clause: 'is paused' },
  cut: { label: 'Cut off', clause: 'is cut off' },
  'cut-clients': { label: 'No clients', clause: 'is cut off from clients' },
  'fill-disk': { label: 'Disk full', clause: 'has a full disk' },
  'no-answer': { label: 'No answer', clause: 'does not answer' },
  held: { label: 'Held back', clause: 'is held back' },
  'cut-off': { label: 'Cut off', clause: 'is cut off' },
  inactive: { label: 'Not active', clause: 'is fenced, stopped or still starting' },
  'disk-full': { label: 'Disk full', clause: 'has a full disk' },
  'disk-failing': { label: 'Disk failing', clause: 'has a failing disk' },
  'disk-stalled': { label: 'Disk stalled', clause: 'has a stalled disk' },
};

/**
 * troubleLabel names what is wrong with a replica's broker, whether or not that keeps it from copying.
 * @param {Replica} replica
 * @returns {string | undefined}
 */
export const troubleLabel = (replica) => causes[replica.faults.at(-1)?.kind ?? replica.trouble ?? '']?.label;

/**
 * obstacle says what is known to keep a replica from copying or, if it leads, from being copied.
 * @param {Partition} p
 * @param {Replica} replica
 * @returns {string | undefined}
 */
function obstacle(p, replica) {
  const fault = replica.faults.findLast(({ kind, from }) => {
    if (kind === 'cut') return replica.leader || !from || from.includes(p.leader);
    return kind !== 'cut-clients' && !(kind === 'hold' && replica.leader);
  });
  return causes[fault?.kind ?? replica.trouble ?? '']?.clause;
}

/**
 * uncommitted counts the offsets between the high watermark and the leader's log end.
 * @param {Partition} p
 */
const uncommitted = (p) => (isKnown(p.log_end) && isKnown(p.high_watermark) ? p.log_end - p.high_watermark : 0);

/**
 * awaited lists the followers for which the high watermark waits. The leader names them once they are overdue. One that a
 * fault keeps from copying is known before that.
 * @param {Partition} p
 */
export function awaited(p) {
  if (uncommitted(p) === 0) return [];
  return p.replicas.filter((r) => p.watermark_wait?.brokers.includes(r.broker) || (r.in_sync && !r.leader && r.lag && obstacle(p, r)));
}

/** @param {Replica[]} replicas */
export const brokerNames = (replicas) => nameBrokers(replicas.map((r) => r.broker));

/**
 * about names replicas' brokers in place of %, and picks from each {one|many} by how many they are.
 * @param {Replica[]} replicas
 * @param {string} text
 */
function about(replicas, text) {
  const filled = text.replace('%', brokerNames(replicas))
    .replace(/\{(.*?)\|(.*?)\}/g, (_, one, many) => (replicas.length === 1 ? one : many));
  return filled[0].toUpperCase() + filled.slice(1);
}

/**
 * reasons has a sentence for each of the replicas whose obstacle is known.
 * @param {Partition} p
 * @param {Replica[]} replicas
 */
const reasons = (p, replicas) => replicas.filter((r) => obstacle(p, r)).map((r) => `Broker ${r.broker} ${obstacle(p, r)}.`).join(' ');

/**
 * @param {string} state
 * @param {Tone} tone
 * @param {(string | false)[]} sentences
 * @returns {Story}
 */
const say = (state, tone, ...sentences) => ({ state, tone, text: sentences.filter(Boolean).join(' ') });

/** @param {Partition} p */
function offline(p) {
  const able = p.replicas.filter((r) => r.in_sync || r.eligible);
  return say('Offline', 'bad',
    'There is no leader, so nobody can write or read. Only a replica that has every committed record may lead.',
    able.length > 0 && about(able, 'The partition waits for {|one of }% to come back.'));
}

/** @param {Partition} p */
function leaderSilent(p) {
  const successors = p.replicas.filter((r) => r.in_sync && !r.leader);
  let outlook = 'No follower is in sync to take over.';
  if (successors.some((r) => r.reachable)) {
    outlook = 'If it stays away, the controller elects an in-sync follower, which has every record below the high watermark.';
  } else if (successors.length > 0) {
    outlook = 'Its in-sync followers do not answer either, so the roles shown here may be out of date.';
  }
  return say('Leader silent', 'bad', `Broker ${p.leader} is to lead, but does not answer for this partition.`, outlook);
}

/** @param {Partition} p */
function belowMinimum(p) {
  const out = p.replicas.filter((r) => !r.in_sync);
  const inSync = count(p.replicas.length - out.length, 'replica is', 'replicas are');
  return say('Below minimum', 'bad',
    `Only ${inSync} in sync, and min.insync.replicas asks for ${p.min_insync_replicas}.`,
    `Until more catch up, the high watermark stays at ${number(p.high_watermark)} and writes with acks=all are refused.`,
    about(out, 'It waits for %.'),
    reasons(p, out),
    uncommitted(p) > 0 && `Consumers cannot see the ${count(uncommitted(p), 'offset')} past it.`);
}

/** @param {Partition} p */
function watermarkWaits(p) {
  const followers = awaited(p);
  const waited = p.watermark_wait?.waited_ms ?? 0;
  return say('Watermark waits', 'warn',
    about(followers, `The high watermark waits at ${number(p.high_watermark)} for %, which {is|are} behind but not yet out of sync.`),
    reasons(p, [...followers, ...p.replicas.filter((r) => r.leader)]),
    `The leader has ${count(uncommitted(p), 'offset')} more, which consumers cannot see, and acks=all waits too.`,
    waited >= 1000 && `The oldest has waited ${duration(waited)}.`,
    about(followers, 'The watermark moves when {the follower catches|the followers catch} up, '
      + 'or {is|are} dropped from the in-sync replicas after replica.lag.time.max.ms.'));
}

/**
 * explain tells of the gravest thing that holds.
 * @param {Partition} p
 * @returns {Story}
 */
export function explain(p) {
  const inSync = p.replicas.filter((r) => r.in_sync);
  const out = p.replicas.filter((r) => !r.in_sync);
  const stalled = inSync.filter((r) => !r.leader && obstacle(p, r));
  const ailingLeader = inSync.filter((r) => r.leader && obstacle(p, r));

  if (p.leader < 0) return offline(p);
  if (!isKnown(p.high_watermark)) return leaderSilent(p);
  if (inSync.length < p.min_insync_replicas) return belowMinimum(p);
  if (awaited(p).length > 0) return watermarkWaits(p);
  if (ailingLeader.length > 0) {
    return say('Leader in trouble', 'bad', reasons(p, ailingLeader), 'Writes may fail or wait for as long as it leads.');
  }
  if (stalled.length > 0) {
    return say('Follower stalled', 'warn',
      about(stalled, '% {has|have} stopped copying, but {lacks|lack} nothing yet and so {is|are} still in sync.'),
      reasons(p, stalled),
      'The high watermark will wait at the next write.');
  }
  if (out.length > 0) {
    return say('Under-replicated', 'warn',
      about(out, '% {is|are} out of sync, so the high watermark no longer waits for {it|them}.'),
      reasons(p, out),
      about(inSync, 'A record now counts as committed once % {has|have} it.'),
      'A follower that catches up is in sync again.');
  }
  if (p.replicas.length === 1) {
    return say('In sync', 'ok', 'The only replica has nobody to wait for, so the high watermark follows its log end.',
      'Give a topic a replication factor of 3 to see it wait for followers.');
  }
  return say('In sync', 'ok', 'Consumers read up to the high watermark: the offset that every in-sync replica has reached.',
    p.log_end === 0 ? 'The followers copy whatever is written.' : 'It waits when a follower is held back and more is written.');
}
