// The faults that take more than a node to describe.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { nameBrokers } from '../lib/format.js';
import { checkbox, choice, field, select, toast } from '../lib/ui.js';

const commonErrors = [
  'NOT_ENOUGH_REPLICAS', 'NOT_LEADER_OR_FOLLOWER', 'REQUEST_TIMED_OUT', 'COORDINATOR_NOT_AVAILABLE', 'REBALANCE_IN_PROGRESS',
  'TOPIC_AUTHORIZATION_FAILED',
];
const commonAPIs = ['Produce', 'Fetch', 'Metadata', 'ListOffsets', 'OffsetCommit', 'JoinGroup', 'Heartbeat', 'EndTxn'];

/** @type {(name: string, attributes: Attributes) => HTMLInputElement} */
const text = (name, attributes) => h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes });

/** @type {(name: string, attributes: Attributes) => HTMLInputElement} */
const integer = (name, attributes) => h('input', { name, type: 'number', min: 0, ...attributes });

/** @type {(id: string, values: string[]) => HTMLElement} */
const suggestions = (id, values) => h('datalist', { id }, values.map((value) => h('option', { value })));

/**
 * ruleOf leaves out the fields that look empty.
 * @param {Record<string, string>} form
 * @returns {Schemas['Fault']}
 */
function ruleOf(form) {
  /** @param {string} name */
  const given = (name) => form[name]?.trim() || undefined;
  return {
    kind: /** @type {Schemas['Fault']['kind']} */ (form.kind),
    error: given('error'),
    delay: given('delay'),
    api: given('api'),
    topic: given('topic'),
    client_id: given('client_id'),
    broker: form.broker ? Number(form.broker) : undefined,
    times: form.times ? Number(form.times) : undefined,
    after: 'after' in form,
  };
}

/**
 * @param {number[]} local The brokers of this process.
 * @param {number[]} others Those of other processes.
 */
export function addRule(local, others) {
  const error = text('error', { list: 'errors', required: true, value: commonErrors[0] });
  const delay = text('delay', { required: true, value: '2s' });
  const kind = select({ name: 'kind' },
    [['error', 'Answer with an error'], ['delay', 'Answer late'], ['drop', 'Close the connection']]);
  const everywhere = local.length > 1 ? [['', 'Any']] : [];
  return formDialog({
    title: 'Add a rule',
    body: [
      h('p.muted', `It acts on the clients’ requests to ${nameBrokers(local)} that meet all its conditions.`,
        others.length > 0 && ` It does not reach ${nameBrokers(others)}: each process has its own console and rules.`),
      choice('Effect', kind,
        ['Error', error, 'Any of Kafka’s errors, by name or number.'],
        ['Delay', delay, 'Such as 250ms or 2s, and 10m at most.']),
      h('div.columns',
        field('API', text('api', { list: 'apis', placeholder: 'Any' })),
        field('Topic', text('topic', { placeholder: 'Any' })),
        field('Client id', text('client_id', { placeholder: 'Any' })),
        field('Broker', select({ name: 'broker' }, [...everywhere, ...local])),
        field('Times', integer('times', { min: 1, placeholder: 'Until healed' }))),
      checkbox('Let the request take effect first', { name: 'after' }),
      suggestions('errors', commonErrors),
      suggestions('apis', commonAPIs),
    ],
    action: 'Add rule',
    submit: (form) => api.post('/faults', ruleOf(form)),
  });
}

export function moveLeader() {
  return formDialog({
    title: 'Move a leader',
    body: [
      h('p.muted', 'The new leader must be in sync, and becomes the preferred one.'),
      field('Topic', text('topic', { required: true })),
      h('div.columns',
        field('Partition', integer('partition', { required: true, value: 0 })),
        field('To broker', integer('broker', { required: true }))),
    ],
    action: 'Move',
    async submit(form) {
      const topic = form.topic.trim();
      if (!topic) throw new Error('the topic is blank: give its name');
      const { partition } = form;
      await api.post('/topics/{topic}/partitions/{partition}/leader', { broker: Number(form.broker) }, { topic, partition });
      toast(`Broker ${form.broker} leads partition ${partition} of ${topic}.`);
    },
  });
}

/** @param {boolean} force The data directory holds data from before this start. */
export function reset(force) {
  return formDialog({
    title: 'Reset the cluster?',
    body: [
      h('p', 'Every fault ends, and the cluster returns to its seed. All other topics, records and groups are deleted. ',
        'This cannot be undone.'),
      force && checkbox('Also delete what the data directory held before this start', { name: 'force', required: true }),
    ],
    action: 'Reset',
    danger: true,
    async submit() {
      await api.post('/reset', { force });
      toast('The cluster is back at its seed.');
    },
  });
}
