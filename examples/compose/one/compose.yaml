# One broker. Clients on the host use localhost:9092, and other services kafka:9092.
services:
  kafka:
    image: kserve
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_CREATE_TOPICS: orders:3:1
    volumes:
      - data:/var/lib/kafka/data

volumes:
  data:
