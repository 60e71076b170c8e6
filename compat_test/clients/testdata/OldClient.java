import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: OldClient BOOTSTRAP NAME VALUE...
 *
 * <p>Does what oldclients_test.go asks of an old client, with the Java client of Kafka 2.8. Then, in
 * the group NAME-copier, it copies the first value to the topic NAME-copy in a transaction that it
 * commits, and the second in one that it aborts.
 */
public class OldClient {
    static String bootstrap, name;

    public static void main(String[] args) throws Exception {
        bootstrap = args[0];
        name = args[1];
        var values = List.of(args).subList(2, args.length);
        short factor = (short) bootstrap.split(",").length;
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", bootstrap))) {
            admin.createTopics(List.of(new NewTopic(name, 1, factor), new NewTopic(name + "-copy", 1, factor))).all().get();
        }
        try (var producer = producer("acks", "all")) {
            for (String value : values) {
                producer.send(new ProducerRecord<>(name, value)).get();
            }
        }
        for (int i = 0; i < values.size(); i++) {
            try (var consumer = subscribe(name)) {
                System.out.println(next(consumer).value());
                consumer.commitSync();
            }
        }
        copy();
    }

    static void copy() throws Exception {
        try (var consumer = subscribe(name + "-copier"); var producer = producer("transactional.id", name)) {
            producer.initTransactions();
            for (Runnable end : List.<Runnable>of(producer::commitTransaction, producer::abortTransaction)) {
                var record = next(consumer);
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(name + "-copy", record.value())).get();
                var offsets = Map.of(new TopicPartition(name, 0), new OffsetAndMetadata(record.offset() + 1));
                producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
                end.run();
            }
        }
    }

    static KafkaProducer<String, String> producer(String setting, String value) {
        return new KafkaProducer<>(Map.of("bootstrap.servers", bootstrap, setting, value), new StringSerializer(), new StringSerializer());
    }

    static KafkaConsumer<String, String> subscribe(String group) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "group.id", group,
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "max.poll.records", 1);
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(name));
        return consumer;
    }

    static ConsumerRecord<String, String> next(KafkaConsumer<String, String> consumer) {
        while (true) {
            for (var record : consumer.poll(Duration.ofMillis(200))) {
                return record;
            }
        }
    }
}
