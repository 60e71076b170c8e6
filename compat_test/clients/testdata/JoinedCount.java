import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Usage: JoinedCount BOOTSTRAP APPLICATION_ID INPUT OUTPUT STATE_DIR
 *
 * <p>Gives the output of WordCount on the streams protocol, with two threads. On the way, each word is
 * joined with a table that is made of the topic "stems", and is counted in a window that outlasts any test.
 */
public class JoinedCount {
    public static void main(String[] args) {
        Properties config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[1]);
        config.put("state.dir", args[4]);
        config.put("group.protocol", "streams");
        config.put("num.stream.threads", 2);
        config.put("application.server", "127.0.0.1:1");
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.StringSerde.class);
        config.put("replication.factor", args[0].split(",").length);
        // The cache would merge a word's updates.
        config.put("statestore.cache.max.bytes", 0);

        StreamsBuilder builder = new StreamsBuilder();
        KTable<String, String> stems = builder.table("stems", Materialized.as("stems"));
        builder.<String, String>stream(args[2])
            .selectKey((key, word) -> word)
            .join(stems, (word, stem) -> stem)
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofDays(100 * 365)))
            .count(Materialized.as("counts"))
            .toStream()
            .map((window, count) -> KeyValue.pair(window.key(), Long.toString(count)))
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
