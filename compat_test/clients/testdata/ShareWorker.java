import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.TopicIdPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A worker of share_test.go, which describes its lines. The arguments are a port, the brokers, the group and the topic. */
public class ShareWorker {
    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", args[1], "group.id", args[2], "share.acknowledgement.mode", "explicit",
            "share.acquire.mode", "record_limit", "max.poll.records", "5", "fetch.max.wait.ms", "100");
        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[0]));
             var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var commands = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            var out = new PrintWriter(socket.getOutputStream(), true);
            consumer.subscribe(List.of(args[3]));
            while (!commands.ready()) {
                var records = consumer.poll(Duration.ofMillis(100));
                for (var r : records) {
                    out.println("delivered " + r.value() + " java");
                    consumer.acknowledge(r, r.value().endsWith("0") && r.deliveryCount().get() == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT);
                }
                var outcomes = consumer.commitSync(Duration.ofSeconds(3));
                for (var r : records) {
                    if (r.value().endsWith("0") && r.deliveryCount().get() == 1) {
                        continue;
                    }
                    boolean confirmed = false;
                    for (TopicIdPartition p : outcomes.keySet()) {
                        confirmed |= p.partition() == r.partition() && outcomes.get(p).isEmpty();
                    }
                    out.println((confirmed ? "accepted " : "unsure ") + r.value() + " java");
                }
            }
            consumer.close();
            out.println("ok");
        }
    }
}
