# Three brokers, of which any one may fail. Clients on the host use localhost:9092,localhost:9093,localhost:9094,
# and other services kafka1:9092,kafka2:9093,kafka3:9094.
#
# Each broker listens on the port that it is published at, so no advertised listeners are needed.
x-cluster: &cluster
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka1:19092,2@kafka2:19092,3@kafka3:19092
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_CREATE_TOPICS: orders:3:3

services:
  kafka1:
    image: kserve
    ports:
      - 127.0.0.1:9092:9092
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 1
      KAFKA_LISTENERS: PLAINTEXT://:9092
    volumes:
      - data1:/var/lib/kafka/data

  kafka2:
    image: kserve
    ports:
      - 127.0.0.1:9093:9093
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 2
      KAFKA_LISTENERS: PLAINTEXT://:9093
    volumes:
      - data2:/var/lib/kafka/data

  kafka3:
    image: kserve
    ports:
      - 127.0.0.1:9094:9094
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 3
      KAFKA_LISTENERS: PLAINTEXT://:9094
    volumes:
      - data3:/var/lib/kafka/data

volumes:
  data1:
  data2:
  data3:
