"""Usage: oldclient.py BOOTSTRAP NAME VALUE...

Does what oldclients_test.go asks of an old client, with the kafka-python of the distribution.
"""

import sys

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import NewTopic

bootstrap, name, *values = sys.argv[1:]
brokers = bootstrap.split(",")

KafkaAdminClient(bootstrap_servers=brokers).create_topics([NewTopic(name, 1, len(brokers))])

producer = KafkaProducer(bootstrap_servers=brokers, acks="all", retries=100)
for value in values:
    producer.send(name, value.encode()).get()
producer.close()

for _ in values:
    consumer = KafkaConsumer(
        name, bootstrap_servers=brokers, group_id=name, auto_offset_reset="earliest", enable_auto_commit=False
    )
    while not (polled := consumer.poll(200, max_records=1)):
        pass
    [[record]] = polled.values()
    print(record.value.decode())
    consumer.commit()
    consumer.close()
