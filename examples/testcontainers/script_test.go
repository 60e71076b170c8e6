package example

import (
	"strings"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// TestStartScript takes the steps of testcontainers' Kafka module: its variables, a script that is copied in
// once the port is known, and a wait for Kafka's log line. In your tests, call kafka.Run(ctx, "kserve") instead.
func TestStartScript(t *testing.T) {
	const (
		script    = "/usr/sbin/testcontainers_start.sh"
		dir       = "/etc/confluent/docker/"
		listeners = "PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094"
	)
	ctx := t.Context()
	c, err := testcontainers.Run(ctx, image,
		testcontainers.WithExposedPorts("9093/tcp"),
		testcontainers.WithEnv(map[string]string{
			"KAFKA_BROKER_ID":                                "1",
			"KAFKA_CONTROLLER_LISTENER_NAMES":                "CONTROLLER",
			"KAFKA_CONTROLLER_QUORUM_VOTERS":                 "1@localhost:9094",
			"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS":         "0",
			"KAFKA_INTER_BROKER_LISTENER_NAME":               "BROKER",
			"KAFKA_LISTENERS":                                listeners,
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP":           "BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"KAFKA_LOG_FLUSH_INTERVAL_MESSAGES":              "9223372036854775807",
			"KAFKA_NODE_ID":                                  "1",
			"KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS":             "1",
			"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR":         "1",
			"KAFKA_PROCESS_ROLES":                            "broker,controller",
			"KAFKA_REST_BOOTSTRAP_SERVERS":                   listeners,
			"KAFKA_TRANSACTION_STATE_LOG_MIN_ISR":            "1",
			"KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
		}),
		testcontainers.WithEntrypoint("sh"),
		testcontainers.WithCmd("-c", "while [ ! -f "+script+" ]; do sleep 0.1; done; bash "+script),
		testcontainers.WithWaitStrategy(wait.ForMappedPort("9093/tcp")))
	testcontainers.CleanupContainer(t, c)
	check(t, err)
	addr, err := c.PortEndpoint(ctx, "9093/tcp", "")
	check(t, err)
	details, err := c.Inspect(ctx)
	check(t, err)

	lines := []string{
		"source " + dir + "bash-config",
		"export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://" + addr + ",BROKER://" + details.Config.Hostname + ":9092",
		"sed -i /KAFKA_ZOOKEEPER_CONNECT/d " + dir + "configure",
		`echo 'kafka-storage format --ignore-formatted -t "$(kafka-storage random-uuid)" -c /etc/kafka/kafka.properties' >>` + dir + "configure",
		"echo >" + dir + "ensure",
		dir + "configure",
		dir + "launch",
	}
	check(t, c.CopyToContainer(ctx, []byte(strings.Join(lines, "\n")), script, 0o755))
	check(t, wait.ForLog("Transitioning from RECOVERY to RUNNING").WaitUntilReady(ctx, c))
	useClients(t, addr)

	// The script has no exec, and yet SIGTERM reaches the broker.
	patience := time.Minute
	check(t, c.Stop(ctx, &patience))
	state, err := c.State(ctx)
	check(t, err)
	if state.ExitCode != 0 {
		t.Errorf("the container stopped with exit code %d, want 0", state.ExitCode)
	}
}
