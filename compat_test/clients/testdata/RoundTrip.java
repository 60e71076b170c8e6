import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Usage: RoundTrip BOOTSTRAP TOPIC CODEC...
 *
 * <p>Writes the messages on stdin to partition i with the i-th codec, and then prints what each
 * partition holds. A message is a line: offset, timestamp, key, value, and each header's key and
 * value. Bytes are "null", or "x" and hex digits.
 */
public class RoundTrip {
    public static void main(String[] args) throws Exception {
        String bootstrap = args[0], topic = args[1];
        List<String> codecs = List.of(args).subList(2, args.length);
        List<String> lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
        for (int i = 0; i < codecs.size(); i++) {
            TopicPartition partition = new TopicPartition(topic, i);
            produce(bootstrap, partition, codecs.get(i), lines);
            consume(bootstrap, partition);
        }
    }

    static void produce(String bootstrap, TopicPartition to, String codec, List<String> lines) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "compression.type", codec);
        try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
            List<Future<RecordMetadata>> acks = new ArrayList<>();
            for (String line : lines) {
                String[] f = line.split(" ");
                var record = new ProducerRecord<>(to.topic(), to.partition(), Long.valueOf(f[1]), parse(f[2]), parse(f[3]));
                for (int i = 4; i < f.length; i += 2) {
                    record.headers().add(new String(parse(f[i]), StandardCharsets.UTF_8), parse(f[i + 1]));
                }
                acks.add(producer.send(record));
            }
            for (int i = 0; i < acks.size(); i++) {
                if (acks.get(i).get().offset() != i) {
                    throw new AssertionError("message " + i + " was acknowledged as " + acks.get(i).get());
                }
            }
        }
    }

    static void consume(String bootstrap, TopicPartition from) {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "fetch.max.wait.ms", 50);
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(List.of(from));
            consumer.seekToBeginning(List.of(from));
            long end = consumer.endOffsets(List.of(from)).get(from);
            while (consumer.position(from) < end) {
                for (ConsumerRecord<byte[], byte[]> r : consumer.poll(Duration.ofSeconds(1))) {
                    String line = r.offset() + " " + r.timestamp() + " " + format(r.key()) + " " + format(r.value());
                    for (Header h : r.headers()) {
                        line += " " + format(h.key().getBytes(StandardCharsets.UTF_8)) + " " + format(h.value());
                    }
                    System.out.print(line + "\n");
                }
            }
        }
    }

    static byte[] parse(String field) {
        return field.equals("null") ? null : HexFormat.of().parseHex(field.substring(1));
    }

    static String format(byte[] bytes) {
        return bytes == null ? "null" : "x" + HexFormat.of().formatHex(bytes);
    }
}
