import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/**
 * A Connect plugin. Source copies the lines of "file" to "topic", and Sink appends the records of
 * "topics" to "file". Neither keeps its position anywhere but in the brokers.
 */
public class Lines {
    public static class Source extends SourceConnector {
        private Map<String, String> settings;

        @Override public String version() { return "1"; }
        @Override public ConfigDef config() { return new ConfigDef(); }
        @Override public Class<? extends Task> taskClass() { return Reader.class; }
        @Override public void start(Map<String, String> settings) { this.settings = settings; }
        @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
        @Override public void stop() {}

        @Override
        public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
            return ExactlyOnceSupport.SUPPORTED;
        }
    }

    public static class Reader extends SourceTask {
        /** A poll is a transaction, and a file should take several. */
        private static final int LINES_PER_POLL = 100;

        private String file, topic;
        private int read;

        @Override public String version() { return "1"; }
        @Override public void stop() {}

        @Override
        public void start(Map<String, String> settings) {
            file = settings.get("file");
            topic = settings.get("topic");
            Map<String, Object> offset = context.offsetStorageReader().offset(Map.of("file", file));
            read = offset == null ? 0 : ((Number) offset.get("lines")).intValue();
        }

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(50);
            List<String> lines;
            try {
                lines = Files.readAllLines(Path.of(file));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            List<SourceRecord> records = new ArrayList<>();
            while (read < lines.size() && records.size() < LINES_PER_POLL) {
                String line = lines.get(read++);
                records.add(new SourceRecord(Map.of("file", file), Map.of("lines", read), topic, Schema.STRING_SCHEMA, line));
            }
            return records;
        }
    }

    public static class Sink extends SinkConnector {
        private Map<String, String> settings;

        @Override public String version() { return "1"; }
        @Override public ConfigDef config() { return new ConfigDef(); }
        @Override public Class<? extends Task> taskClass() { return Writer.class; }
        @Override public void start(Map<String, String> settings) { this.settings = settings; }
        @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
        @Override public void stop() {}
    }

    public static class Writer extends SinkTask {
        private Path file;

        @Override public String version() { return "1"; }
        @Override public void start(Map<String, String> settings) { file = Path.of(settings.get("file")); }
        @Override public void stop() {}

        @Override
        public void put(Collection<SinkRecord> records) {
            List<String> lines = records.stream().map(r -> (String) r.value()).toList();
            try {
                Files.write(file, lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
