import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Socket;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: App PORT BOOTSTRAP
 *
 * <p>An application on the Java client. driver_test.go describes how it is commanded, and
 * app_test.go what the commands do.
 */
public class App {
    static final int COPY_PARTITIONS = 3;
    static final Duration POLL = Duration.ofMillis(200);
    static String bootstrap;

    public static void main(String[] args) {
        bootstrap = args[1];
        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[0]))) {
            serve(new BufferedReader(new InputStreamReader(socket.getInputStream())), new PrintStream(socket.getOutputStream(), true));
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    static void serve(BufferedReader in, PrintStream out) throws Exception {
        for (String line; (line = in.readLine()) != null; out.println("ok")) {
            List<String> words = List.of(line.split(" "));
            switch (words.get(0)) {
                case "join" -> {
                    try (var consumer = subscribe(words.get(1), words.get(2), settings(words, 3))) {
                        out.println("ok");
                        while (!in.ready()) {
                            consumer.poll(POLL).forEach(r -> out.println(r.partition() + " " + r.value()));
                        }
                        in.readLine(); // leave
                    }
                }
                case "copy" -> copy(words.get(1), words.get(2), words.get(3), settings(words, 4));
                default -> throw new IllegalArgumentException("unknown command: " + line);
            }
        }
    }

    static Map<String, Object> settings(List<String> words, int first) {
        Map<String, Object> settings = new HashMap<>();
        words.stream().skip(first).map(w -> w.split("=")).forEach(s -> settings.put(s[0], s[1]));
        return settings;
    }

    static KafkaConsumer<String, String> subscribe(String group, String topic, Map<String, Object> settings) {
        settings.putAll(Map.of("bootstrap.servers", bootstrap, "group.id", group, "auto.offset.reset", "earliest"));
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    static void copy(String group, String from, String to, Map<String, Object> settings) throws Exception {
        settings.putAll(Map.of("enable.auto.commit", false, "max.poll.records", 1));
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "transactional.id", group);
        try (var consumer = subscribe(group, from, settings);
             var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            for (Runnable end : List.<Runnable>of(producer::commitTransaction, producer::abortTransaction)) {
                ConsumerRecords<String, String> records;
                do {
                    records = consumer.poll(POLL);
                } while (records.isEmpty());
                producer.beginTransaction();
                for (int p = 0; p < COPY_PARTITIONS; p++) {
                    producer.send(new ProducerRecord<>(to, p, null, records.iterator().next().value())).get();
                }
                producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
                end.run();
            }
        }
    }
}
