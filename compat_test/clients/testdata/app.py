"""Usage: app.py PORT BOOTSTRAP confluent-kafka|kafka-python|aiokafka

An application on one of the Python clients. driver_test.go describes how it is commanded, and
app_test.go what the commands do.
"""

import asyncio
import logging
import select
import socket
import sys

COPY_PARTITIONS = 3
POLL_MS = 200

port, bootstrap, library = sys.argv[1:]
driver = socket.create_connection(("127.0.0.1", int(port)))
commands = driver.makefile()


def say(line):
    driver.sendall(f"{line}\n".encode())


def until_leave():
    """Acknowledges a join, and yields until the next command, which is leave."""
    say("ok")
    while not select.select([driver], [], [], 0)[0]:
        yield
    commands.readline()


def keywords(settings):
    return {name.replace(".", "_"): value for name, value in settings.items()}


class Confluent:
    def __init__(self):
        import confluent_kafka

        self.lib = confluent_kafka

    def subscribe(self, group, topic, settings):
        consumer = self.lib.Consumer(
            {"bootstrap.servers": bootstrap, "group.id": group, "auto.offset.reset": "earliest", **settings}
        )
        consumer.subscribe([topic])
        return consumer

    def poll(self, consumer):
        message = consumer.poll(POLL_MS / 1000)
        if message is not None and message.error():
            raise self.lib.KafkaException(message.error())
        return message

    async def join(self, group, topic, settings):
        consumer = self.subscribe(group, topic, settings)
        for _ in until_leave():
            if (m := self.poll(consumer)) is not None:
                say(f"{m.partition()} {m.value().decode()}")
        consumer.close()

    async def copy(self, group, source, target, settings):
        consumer = self.subscribe(group, source, {"enable.auto.commit": False, **settings})
        producer = self.lib.Producer({"bootstrap.servers": bootstrap, "transactional.id": group})
        producer.init_transactions()
        for end in producer.commit_transaction, producer.abort_transaction:
            while (m := self.poll(consumer)) is None:
                pass
            producer.begin_transaction()
            for p in range(COPY_PARTITIONS):
                producer.produce(target, m.value(), partition=p)
            producer.flush()
            offsets = [self.lib.TopicPartition(source, 0, m.offset() + 1)]
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            end()
        consumer.close()


class KafkaPython:
    def __init__(self):
        import kafka

        self.lib = kafka

    def subscribe(self, group, topic, **settings):
        return self.lib.KafkaConsumer(
            topic, bootstrap_servers=bootstrap.split(","), group_id=group, auto_offset_reset="earliest", **settings
        )

    async def join(self, group, topic, settings):
        consumer = self.subscribe(group, topic, **keywords(settings))
        for _ in until_leave():
            for records in consumer.poll(POLL_MS).values():
                for r in records:
                    say(f"{r.partition} {r.value.decode()}")
        consumer.close()

    async def copy(self, group, source, target, settings):
        consumer = self.subscribe(group, source, enable_auto_commit=False, **keywords(settings))
        producer = self.lib.KafkaProducer(bootstrap_servers=bootstrap.split(","), transactional_id=group)
        producer.init_transactions()
        for end in producer.commit_transaction, producer.abort_transaction:
            r = next(consumer)
            producer.begin_transaction()
            for p in range(COPY_PARTITIONS):
                producer.send(target, r.value, partition=p).get()
            offsets = {self.lib.TopicPartition(source, 0): self.lib.OffsetAndMetadata(r.offset + 1, "", -1)}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            end()
        producer.close()
        consumer.close()


class AIOKafka:
    def __init__(self):
        import aiokafka

        self.lib = aiokafka

    def subscribe(self, group, topic, **settings):
        return self.lib.AIOKafkaConsumer(
            topic, bootstrap_servers=bootstrap, group_id=group, auto_offset_reset="earliest", **settings
        )

    async def join(self, group, topic, settings):
        async with self.subscribe(group, topic, **keywords(settings)) as consumer:
            for _ in until_leave():
                for records in (await consumer.getmany(timeout_ms=POLL_MS)).values():
                    for r in records:
                        say(f"{r.partition} {r.value.decode()}")

    async def copy(self, group, source, target, settings):
        consumer = self.subscribe(group, source, enable_auto_commit=False, **keywords(settings))
        producer = self.lib.AIOKafkaProducer(bootstrap_servers=bootstrap, transactional_id=group)
        async with consumer, producer:
            for end in producer.commit_transaction, producer.abort_transaction:
                r = await consumer.getone()
                await producer.begin_transaction()
                for p in range(COPY_PARTITIONS):
                    await producer.send_and_wait(target, r.value, partition=p)
                await producer.send_offsets_to_transaction({self.lib.TopicPartition(source, 0): r.offset + 1}, group)
                await end()


async def main():
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    app = {"confluent-kafka": Confluent, "kafka-python": KafkaPython, "aiokafka": AIOKafka}[library]()
    while line := commands.readline():
        command, *words = line.split()
        names = [w for w in words if "=" not in w]
        settings = dict(w.split("=") for w in words if "=" in w)
        await {"join": app.join, "copy": app.copy}[command](*names, settings)
        say("ok")


asyncio.run(main())
