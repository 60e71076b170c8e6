x-quorum: &quorum
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@controller-1:9093,2@controller-2:9093,3@controller-3:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
  KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

x-controller: &controller
  <<: *quorum
  KAFKA_PROCESS_ROLES: controller
  KAFKA_LISTENERS: CONTROLLER://:9093

x-broker: &broker
  <<: *quorum
  KAFKA_PROCESS_ROLES: broker
  KAFKA_LISTENERS: PLAINTEXT://:19092,PLAINTEXT_HOST://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT

x-health: &health
  test: ["CMD-SHELL", "/opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:19092 > /dev/null 2>&1"]
  interval: 2s
  timeout: 30s
  retries: 30

services:
  controller-1:
    image: apache/kafka:4.1.0
    environment:
      <<: *controller
      KAFKA_NODE_ID: 1

  controller-2:
    image: apache/kafka:4.1.0
    environment:
      <<: *controller
      KAFKA_NODE_ID: 2

  controller-3:
    image: apache/kafka:4.1.0
    environment:
      <<: *controller
      KAFKA_NODE_ID: 3

  broker-1:
    image: apache/kafka:4.1.0
    depends_on: [controller-1, controller-2, controller-3]
    ports:
      - 22091:9092
    environment:
      <<: *broker
      KAFKA_NODE_ID: 4
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-1:19092,PLAINTEXT_HOST://localhost:22091
    healthcheck: *health

  broker-2:
    image: apache/kafka:4.1.0
    depends_on: [controller-1, controller-2, controller-3]
    ports:
      - 22092:9092
    environment:
      <<: *broker
      KAFKA_NODE_ID: 5
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-2:19092,PLAINTEXT_HOST://localhost:22092
    healthcheck: *health

  broker-3:
    image: apache/kafka:4.1.0
    depends_on: [controller-1, controller-2, controller-3]
    ports:
      - 22093:9092
    environment:
      <<: *broker
      KAFKA_NODE_ID: 6
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-3:19092,PLAINTEXT_HOST://localhost:22093
    healthcheck: *health

  topics:
    image: apache/kafka:4.1.0
    depends_on:
      broker-1: {condition: service_healthy}
      broker-2: {condition: service_healthy}
      broker-3: {condition: service_healthy}
    working_dir: /opt/kafka/bin
    entrypoint: ["/bin/bash", "-ec"]
    command:
      - |
        ./kafka-topics.sh --bootstrap-server broker-1:19092,broker-2:19092 --create --topic orders \
          --partitions 3 --replication-factor 3 --config min.insync.replicas=2
        ./kafka-topics.sh --bootstrap-server broker-3:19092 --list
