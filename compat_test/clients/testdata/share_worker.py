"""A worker of share_test.go, which describes its lines. The arguments are a port, the brokers, the group and the topic."""

import select
import socket
import sys

from confluent_kafka import AcknowledgeType, ShareConsumer

port, brokers, group, topic = sys.argv[1:]
connection = socket.create_connection(("127.0.0.1", int(port)))
out = connection.makefile("w")
consumer = ShareConsumer({
    "bootstrap.servers": brokers, "group.id": group, "share.acknowledgement.mode": "explicit",
    "max.poll.records": 5, "fetch.wait.max.ms": 100,
})
consumer.subscribe([topic])
while not select.select([connection], [], [], 0)[0]:
    accepted = []
    for message in consumer.poll(0.1):
        value = message.value().decode()
        print("delivered", value, "confluent-kafka", file=out)
        if value.endswith("0") and message.delivery_count() == 1:
            consumer.acknowledge(message, AcknowledgeType.RELEASE)
        else:
            consumer.acknowledge(message, AcknowledgeType.ACCEPT)
            accepted.append((message.partition(), value))
    confirmed = {p.partition for p, error in consumer.commit_sync(3).items() if error is None}
    for partition, value in accepted:
        print("accepted" if partition in confirmed else "unsure", value, "confluent-kafka", file=out)
    out.flush()
consumer.close()
print("ok", file=out, flush=True)
