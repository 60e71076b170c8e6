"""Starts the image argv[1] in both of KafkaContainer's modes, and prints the record that it reads back."""

import sys

from confluent_kafka import Consumer, Producer
from testcontainers.community.kafka import KafkaContainer

image = sys.argv[1]
for mode, container in ("zookeeper", KafkaContainer(image)), ("kraft", KafkaContainer(image).with_kraft()):
    with container:
        settings = {"bootstrap.servers": container.get_bootstrap_server()}
        producer = Producer(settings)
        producer.produce("orders", mode)
        producer.flush(60)
        consumer = Consumer(settings | {"group.id": "readers", "auto.offset.reset": "earliest"})
        consumer.subscribe(["orders"])
        print(consumer.poll(60).value().decode())
        consumer.close()
