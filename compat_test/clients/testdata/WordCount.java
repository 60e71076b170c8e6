import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * Usage: WordCount BOOTSTRAP APPLICATION_ID INPUT OUTPUT STATE_DIR
 *
 * <p>Counts the values of INPUT exactly once, through a repartition topic and a RocksDB store with
 * a changelog. Each input record yields one in OUTPUT: the word, its new count, and the same headers.
 * An error that Streams does not recover from ends the process.
 */
public class WordCount {
    public static void main(String[] args) {
        Properties config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[1]);
        config.put("state.dir", args[4]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.StringSerde.class);
        config.put("replication.factor", args[0].split(",").length);
        // The cache would merge a word's updates.
        config.put("statestore.cache.max.bytes", 0);
        // A restarted process takes its own place at once, not after its session has expired.
        config.put("main.consumer.group.instance.id", "only");

        StreamsBuilder builder = new StreamsBuilder();
        builder.<String, String>stream(args[2])
            .groupBy((key, word) -> word)
            .count(Materialized.as("counts"))
            .toStream()
            .mapValues(count -> Long.toString(count))
            .to(args[3]);

        KafkaStreams streams = new KafkaStreams(builder.build(), config);
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }
}
