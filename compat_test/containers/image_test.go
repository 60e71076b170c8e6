//go:build ecosystem

package containers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// kafkaStarted is one of the phrases that the entry scripts print for testcontainers.
const kafkaStarted = "Kafka Server started"

// roundTrip writes a record to a topic that the broker creates, and reads it back.
func roundTrip(t *testing.T, addr string) {
	t.Helper()
	const topic = "round-trip"
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic(topic))
	must.NoError(t, err)
	defer client.Close()
	must.NoError(t, client.ProduceSync(rig.Context(t), kgo.StringRecord(addr)).FirstErr())
	client.AddConsumeTopics(topic)
	fetches := client.PollRecords(rig.Context(t), 1)
	must.NoError(t, fetches.Err())
	if got := string(fetches.Records()[0].Value); got != addr {
		t.Errorf("read %q, want %q", got, addr)
	}
}

func awaitPrinted(t *testing.T, c docker.Container, text string) {
	t.Helper()
	eventually(t, func() error {
		running := c.Inspect(t, "{{.State.Running}}") == "true"
		if strings.Contains(c.Log(), text) {
			return nil
		}
		if !running {
			t.Fatalf("the container exited without printing %q", text)
		}
		return fmt.Errorf("the container has not printed %q", text)
	})
}

// stopCleanly checks that SIGTERM reaches kserve, since only then does it mark its directory.
func stopCleanly(t *testing.T, c docker.Container, dataDir string) {
	t.Helper()
	docker.Do(t, "stop", "--time", "60", string(c))
	if code := c.Inspect(t, "{{.State.ExitCode}}"); code != "0" {
		t.Errorf("the container stopped with exit code %s, want 0", code)
	}
	docker.Do(t, "cp", string(c)+":"+dataDir+"/clean-stop", t.TempDir())
}

func TestImagesServeWithNoSettingsAndNotAsRoot(t *testing.T) {
	for _, image := range []string{docker.Image, docker.MinimalImage} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			c := docker.Start(t, "--read-only", "--cap-drop", "ALL", "--volume", "/var/lib/kafka/data", "--publish", "9092", image)
			c.AwaitHealth(t, "healthy")
			addr := docker.Do(t, "port", string(c), "9092")
			c.Exec(t, "kserve", "advertise", addr)
			roundTrip(t, addr)
			status, err := os.ReadFile("/proc/" + c.Inspect(t, "{{.State.Pid}}") + "/status")
			must.NoError(t, err)
			for _, want := range []string{"Name:\tkserve\n", "Uid:\t1000\t1000\t"} {
				if !strings.Contains(string(status), want) {
					t.Errorf("the status of process 1 lacks %q:\n%s", want, status)
				}
			}
			stopCleanly(t, c, "/var/lib/kafka/data")
		})
	}
}

// Each command also gets a new volume, at a path where its image keeps data.
func TestImageEntryScripts(t *testing.T) {
	for command, dataDir := range map[string]string{
		"/etc/kafka/docker/run":     "/tmp/kraft-combined-logs",
		"/etc/confluent/docker/run": "/var/lib/kafka/data",
		"start-kafka.sh":            "/kafka",
		"/opt/bitnami/scripts/kafka/entrypoint.sh /opt/bitnami/scripts/kafka/run.sh": "/bitnami/kafka",
	} {
		t.Run(strings.ReplaceAll(command, "/", "_"), func(t *testing.T) {
			t.Parallel()
			c := docker.Start(t, append([]string{"--volume", dataDir, "--env", "KAFKA_LOG_DIRS=" + dataDir + "/logs", docker.Image},
				strings.Fields(command)...)...)
			awaitPrinted(t, c, kafkaStarted)
			c.Exec(t, "kserve", "ready")
			stopCleanly(t, c, dataDir+"/logs")
		})
	}
}

func TestImageReadsMountedSettingsAndHasTheUsualCommands(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "server.properties")
	must.NoError(t, os.WriteFile(file, []byte("listeners=PLAINTEXT://:9095\n"), 0o644))
	c := docker.Start(t, "--volume", file+":/mnt/shared/config/server.properties:ro", docker.Image)
	awaitPrinted(t, c, kafkaStarted)
	c.Exec(t, "sh", "-ec", `nc -z localhost 9095; : </dev/tcp/$(hostname -i)/9095
		kafka-topics --bootstrap-server localhost:9095 --create --topic orders`)
	for _, dir := range []string{"", "/opt/kafka/bin/", "/opt/bitnami/kafka/bin/"} {
		if got := c.Exec(t, dir+"kafka-topics.sh", "--bootstrap-server", "localhost:9095", "--list"); got != "orders" {
			t.Errorf("%skafka-topics.sh lists %q, want orders", dir, got)
		}
	}
}

func TestImageIsHealthyOnlyOnceItsQuorumIsThere(t *testing.T) {
	t.Parallel()
	network := docker.Do(t, "network", "create", "quorum")
	t.Cleanup(func() { docker.Do(t, "network", "rm", network) })
	voter := func(id string) docker.Container {
		return docker.Start(t, "--network", network, "--network-alias", "voter"+id, "--hostname", "voter"+id,
			"--health-start-period", "1ms", "--health-interval", "200ms", "--env", "KAFKA_NODE_ID="+id,
			"--env", "KAFKA_CONTROLLER_QUORUM_VOTERS=1@voter1:9093,2@voter2:9093", docker.Image)
	}
	first := voter("1")
	first.AwaitHealth(t, "unhealthy")
	if strings.Contains(first.Log(), kafkaStarted) {
		t.Errorf("one voter of two printed %q", kafkaStarted)
	}
	second := voter("2")
	first.AwaitHealth(t, "healthy")
	second.AwaitHealth(t, "healthy")
	awaitPrinted(t, first, kafkaStarted)
}
