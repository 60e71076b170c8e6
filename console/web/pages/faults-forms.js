// The faults that take more than a node to describe.

import { api } from '../lib/api.js';
import { formDialog } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { path } from '../lib/route.js';
import { checkbox, field, select, toast } from '../lib/ui.js';

const commonErrors = ['NOT_ENOUGH_REPLICAS', 'NOT_LEADER_OR_FOLLOWER', 'REQUEST_TIMED_OUT', 'COORDINATOR_NOT_AVAILABLE', 'REBALANCE_IN_PROGRESS', 'TOPIC_AUTHORIZATION_FAILED'];
const commonAPIs = ['Produce', 'Fetch', 'Metadata', 'ListOffsets', 'OffsetCommit', 'JoinGroup', 'Heartbeat', 'EndTxn'];

const text = (name, attributes) => h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes });
const integer = (name, attributes) => h('input', { name, type: 'number', min: 0, ...attributes });
const suggestions = (id, values) => h('datalist', { id }, values.map((value) => h('option', { value })));

export function addRule() {
  const details = {
    error: field('Error', text('error', { list: 'errors', required: true, value: commonErrors[0] }), 'Any of Kafka’s errors, by name or number.'),
    delay: field('Delay', text('delay', { required: true, value: '2s' }), 'Such as 250ms or 2s, and 10m at most.'),
  };
  function choose(chosen) {
    for (const [kind, label] of Object.entries(details)) label.hidden = label.control.disabled = kind !== chosen;
  }
  choose('error');
  return formDialog({
    title: 'Add a rule',
    body: [
      h('p.muted', 'It acts on the clients’ requests that meet all its conditions.'),
      field('Effect', select({ name: 'kind', onchange: ({ target }) => choose(target.value) },
        [['error', 'Answer with an error'], ['delay', 'Answer late'], ['drop', 'Close the connection']])),
      Object.values(details),
      h('div.columns',
        field('API', text('api', { list: 'apis', placeholder: 'Any' })),
        field('Topic', text('topic', { placeholder: 'Any' })),
        field('Client id', text('client_id', { placeholder: 'Any' })),
        field('Broker', integer('broker', { placeholder: 'Any' })),
        field('Times', integer('times', { min: 1, placeholder: 'Until healed' }))),
      checkbox('Let the request take effect first', { name: 'after' }),
      suggestions('errors', commonErrors), suggestions('apis', commonAPIs),
    ],
    action: 'Add rule',
    submit(form) {
      const types = { broker: Number, times: Number, after: Boolean };
      const given = Object.entries(form).filter(([, value]) => value !== '');
      return api.post('/faults', Object.fromEntries(given.map(([name, value]) => [name, (types[name] ?? String)(value)])));
    },
  });
}

export function moveLeader() {
  return formDialog({
    title: 'Move a leader',
    body: [
      h('p.muted', 'The new leader must be in sync, and becomes the preferred one.'),
      field('Topic', text('topic', { required: true })),
      h('div.columns', field('Partition', integer('partition', { required: true, value: 0 })), field('To broker', integer('broker', { required: true }))),
    ],
    action: 'Move',
    async submit({ topic, partition, broker }) {
      await api.post(path`/topics/${topic.trim()}/partitions/${partition}/leader`, { broker: Number(broker) });
      toast(`Broker ${broker} leads partition ${partition} of ${topic}.`);
    },
  });
}
