// Usage: app.js PORT BOOTSTRAP
//
// An application on KafkaJS. driver_test.go describes how it is commanded, and app_test.go what the
// commands do. It takes no settings: KafkaJS has one group protocol, and is read_committed by default.
const net = require('node:net')
const readline = require('node:readline')
const { Kafka } = require('kafkajs')

const COPY_PARTITIONS = 3

const [port, bootstrap] = process.argv.slice(2)
const kafka = new Kafka({ brokers: bootstrap.split(',') })
const driver = net.connect(Number(port), '127.0.0.1')
const say = line => driver.write(`${line}\n`)

let consumer

async function consume(groupId, topic, options) {
  consumer = kafka.consumer({ groupId })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await consumer.run(options)
}

const commands = {
  join: (group, topic) =>
    consume(group, topic, { eachMessage: async ({ partition, message }) => say(`${partition} ${message.value}`) }),

  leave: () => consumer.disconnect(),

  async copy(group, from, to) {
    const messages = []
    await new Promise((resolve, reject) => {
      const eachMessage = async ({ message }) => messages.push(message) === 2 && resolve()
      consume(group, from, { autoCommit: false, eachMessage }).catch(reject)
    })
    const producer = kafka.producer({ transactionalId: group, idempotent: true, maxInFlightRequests: 1 })
    await producer.connect()
    for (const end of ['commit', 'abort']) {
      const { value, offset } = messages.shift()
      const transaction = await producer.transaction()
      await transaction.send({ topic: to, messages: Array.from({ length: COPY_PARTITIONS }, (_, partition) => ({ partition, value })) })
      const partitions = [{ partition: 0, offset: String(Number(offset) + 1) }]
      await transaction.sendOffsets({ consumerGroupId: group, topics: [{ topic: from, partitions }] })
      await transaction[end]()
    }
    await producer.disconnect()
    await consumer.disconnect()
  },
}

async function main() {
  for await (const line of readline.createInterface({ input: driver })) {
    const [command, ...words] = line.split(' ')
    await commands[command](...words)
    say('ok')
  }
}

main()
