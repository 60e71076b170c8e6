import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Reads COUNT records of a topic's first partition from offset 0, and prints the CRC32C of their values. */
public class ReadAll {
    public static void main(String[] args) {
        var partition = new TopicPartition(args[1], 0);
        long count = Long.parseLong(args[2]), next = 0;
        var sum = new CRC32C();
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "auto.offset.reset", "none", "isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<ByteBuffer, ByteBuffer>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            while (next < count) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    if (record.offset() != next++) {
                        throw new IllegalStateException("offset " + record.offset() + " came in place of " + (next - 1));
                    }
                    sum.update(record.value());
                }
            }
        }
        System.out.println(sum.getValue());
    }
}
