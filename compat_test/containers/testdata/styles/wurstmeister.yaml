version: "2.1"
services:
  zookeeper:
    image: wurstmeister/zookeeper

  kafka:
    image: wurstmeister/kafka:2.13-2.8.1
    depends_on:
      - zookeeper
    ports:
      - "25092:9092"
    environment:
      KAFKA_ADVERTISED_HOST_NAME: 127.0.0.1
      KAFKA_ADVERTISED_PORT: 25092
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_CREATE_TOPICS: "orders:3:1,prices:1:1:compact"
      KAFKA_MESSAGE_MAX_BYTES: 2000000
    volumes:
      - kafka-data:/kafka
    healthcheck:
      test: ["CMD", "nc", "-vz", "localhost", "9092"]
      interval: 1s
      timeout: 30s
      retries: 60

volumes:
  kafka-data:
