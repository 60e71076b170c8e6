import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: Logins PORT
 *
 * <p>A command (see driver_test.go) is a file of client settings, a topic and a value. It writes the
 * value, and answers with what it reads back, or with why it could not write.
 */
public class Logins {
    public static void main(String[] args) throws Exception {
        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[0]))) {
            var in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            var out = new PrintStream(socket.getOutputStream(), true);
            for (String line; (line = in.readLine()) != null; out.println("ok")) {
                var words = line.split(" ");
                var settings = new Properties();
                settings.load(new FileReader(words[0]));
                System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls",
                        settings.getProperty("sasl.oauthbearer.token.endpoint.url", ""));
                try {
                    out.println(roundTrip(settings, words[1], words[2]));
                } catch (ExecutionException e) {
                    out.println(e.getCause().getClass().getSimpleName());
                }
            }
        }
    }

    static String roundTrip(Properties settings, String topic, String value) throws Exception {
        long offset;
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            offset = producer.send(new ProducerRecord<>(topic, value)).get().offset();
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    return record.value();
                }
            }
        }
    }
}
