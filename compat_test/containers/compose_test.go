//go:build ecosystem

package containers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// ordersTopic is created by every compose file here, with ordersPartitions.
const ordersTopic, ordersPartitions = "orders", 3

// A project is a compose file's containers, networks and volumes.
type project struct{ name, file string }

// composeUp starts a file's services. They end with the test, which shows their logs if it failed.
func composeUp(t *testing.T, name, file string, flags ...string) project {
	t.Helper()
	p := project{name, file}
	t.Cleanup(func() {
		if t.Failed() {
			logs, err := p.try(context.Background(), "logs", "--tail", "60")
			t.Log(logs, err)
		}
		if _, err := p.try(context.Background(), "down", "--volumes", "--timeout", "0"); err != nil {
			t.Error(err)
		}
	})
	p.do(t, append([]string{"up", "--detach"}, flags...)...)
	return p
}

func composeExample(t *testing.T, name string) project {
	t.Helper()
	return composeUp(t, name, filepath.Join("..", "..", "examples", "compose", name, "compose.yaml"), "--wait")
}

// try runs Docker Compose, which .ci/run installs from conda-forge.
func (p project) try(ctx context.Context, args ...string) (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	compose := filepath.Join(home, ".cache", "kserve", "docker-compose", "bin", "docker-compose")
	return rig.Run(ctx, exec.Command(compose, append([]string{"--project-name", p.name, "--file", p.file}, args...)...))
}

func (p project) do(t *testing.T, args ...string) {
	t.Helper()
	_, err := p.try(rig.Context(t), args...)
	must.NoError(t, err)
}

func (p project) container(service string) docker.Container {
	return docker.Container(p.name + "-" + service + "-1")
}

func (p project) network() string { return p.name + "_default" }

// hostClient connects from outside all containers.
func hostClient(t *testing.T, bootstrap string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(bootstrap, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// With its own pauses the client would sleep through most of a test.
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}, opts...)...)
	must.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// awaitWholeISR waits until every partition of ordersTopic has that many replicas, all in sync.
func awaitWholeISR(t *testing.T, client *kgo.Client, replicas int) {
	t.Helper()
	awaitOrders(t, client, func(p kadm.PartitionDetail) bool { return len(p.Replicas) == replicas && len(p.ISR) == replicas })
}

func awaitOrders(t *testing.T, client *kgo.Client, wanted func(kadm.PartitionDetail) bool) {
	t.Helper()
	eventually(t, func() error {
		// The broker that is asked may be the one that is cut off.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		topics, err := kadm.NewClient(client).ListTopics(ctx, ordersTopic)
		if err != nil {
			return err
		}
		partitions := topics[ordersTopic].Partitions.Sorted()
		if len(partitions) != ordersPartitions || slices.ContainsFunc(partitions, func(p kadm.PartitionDetail) bool { return !wanted(p) }) {
			return fmt.Errorf("the topic is %+v", topics[ordersTopic])
		}
		return nil
	})
}

// writeFromHost writes the value to each partition of ordersTopic.
func writeFromHost(t *testing.T, bootstrap, value string) {
	t.Helper()
	client := hostClient(t, bootstrap)
	defer client.Close()
	for p := range int32(ordersPartitions) {
		must.NoError(t, client.ProduceSync(rig.Context(t), &kgo.Record{Topic: ordersTopic, Partition: p, Value: []byte(value)}).FirstErr())
	}
}

// assertGroupReads has a new group read ordersTopic from the host and commit. It must find the values,
// once for each partition.
func assertGroupReads(t *testing.T, bootstrap string, values ...string) {
	t.Helper()
	ctx := rig.Context(t)
	client := hostClient(t, bootstrap, kgo.ConsumeTopics(ordersTopic), kgo.ConsumerGroup(fmt.Sprint("host-", time.Now().UnixNano())))
	defer client.Close()
	var got []string
	want := slices.Repeat(values, ordersPartitions)
	for len(got) < len(want) {
		fetches := client.PollFetches(ctx)
		must.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the group read %q, want %q", got, want)
	}
	must.NoError(t, client.CommitUncommittedOffsets(ctx))
}

// writeFromSibling is writeFromHost from a new container on the network, which then reads some records.
func writeFromSibling(t *testing.T, network, bootstrap, value string) {
	t.Helper()
	const script = `for p in 0 1 2; do echo "$3" | kserve produce "$2" -b "$1" --partition $p; done
		kserve consume "$2" -b "$1" --from-beginning --max-messages 3`
	out := docker.Do(t, "run", "--rm", "--no-healthcheck", "--network", network, docker.Image, "sh", "-ec", script, "sh", bootstrap, ordersTopic, value)
	if len(strings.Fields(out)) != ordersPartitions {
		t.Errorf("the sibling read %q, want %d records", out, ordersPartitions)
	}
}

func TestTheComposeExampleOfOneBroker(t *testing.T) {
	p := composeExample(t, "one")
	awaitWholeISR(t, hostClient(t, "localhost:9092"), 1)
	writeFromHost(t, "localhost:9092", "host")
	writeFromSibling(t, p.network(), "kafka:9092", "sibling")
	p.do(t, "up", "--detach", "--force-recreate")
	awaitWholeISR(t, hostClient(t, "localhost:9092"), 1)
	assertGroupReads(t, "localhost:9092", "host", "sibling")
}
