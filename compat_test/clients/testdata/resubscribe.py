"""Usage: resubscribe.py BOOTSTRAP kafka-python|confluent-kafka

Changes a consumer's subscription at the moments at which that client is apt to stall, and prints the
topics that it is then given. The topics a, b and c must exist.
"""

import os
import sys
import time

bootstrap, library = sys.argv[1:]


def kafka_python():
    import kafka

    given = []

    class Listener(kafka.ConsumerRebalanceListener):
        def on_partitions_revoked(self, revoked):
            pass

        def on_partitions_assigned(self, assigned):
            given.append(sorted({p.topic for p in assigned}))

    def poll_until_given(topic):
        while not given or topic not in given[-1]:
            consumer.poll(200)

    consumer = kafka.KafkaConsumer(bootstrap_servers=bootstrap, group_id=library, enable_auto_commit=False)
    consumer.subscribe(["a"], listener=Listener())
    poll_until_given("a")
    print(*given[0])

    consumer.subscribe(["a", "c"], listener=Listener())
    consumer.partitions_for_topic("c")  # so that no news of the topic starts a further join
    consumer.poll(0)  # times out in the middle of the join
    time.sleep(0.2)
    poll_until_given("c")
    print(*given[-1])
    consumer.close()


def confluent():
    import confluent_kafka

    def poll_until_given(topic):
        while {p.topic for p in consumer.assignment()} != {topic}:
            consumer.poll(0.05)
        return topic

    # A machine that holds the program up for longer than the broker's pause spoils the attempt.
    spoilt = []
    while True:
        consumer = confluent_kafka.Consumer(
            {"bootstrap.servers": bootstrap, "group.id": f"{library}-{len(spoilt)}", "group.protocol": "consumer"}
        )
        consumer.subscribe(["a"])
        first = poll_until_given("a")
        consumer.poll(0.2)  # the assignment is acknowledged
        began = time.monotonic()
        consumer.subscribe(["b"])
        time.sleep(0.02)  # long enough for an answer that is not held back
        consumer.unsubscribe()
        if time.monotonic() - began < 0.1:
            break
        spoilt.append(consumer)

    consumer.subscribe(["c"])
    print(first, poll_until_given("c"), sep="\n", flush=True)
    os._exit(0)  # a spoilt consumer may never close


{"kafka-python": kafka_python, "confluent-kafka": confluent}[library]()
