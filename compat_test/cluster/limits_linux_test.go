//go:build ecosystem

package cluster_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// capMemory returns a shell command that puts its shell into a new cgroup below the test's own. Where the test's
// group does not hand the memory controller down, it sets the GOMEMLIMIT from which the same budgets follow.
func capMemory(t *testing.T, mib int) string {
	t.Helper()
	own, err := os.ReadFile("/proc/self/cgroup")
	must.NoError(t, err)
	hierarchy, limitFile := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	_, group, v1 := strings.Cut(string(own), ":memory:")
	if !v1 {
		hierarchy, limitFile = "/sys/fs/cgroup", "memory.max"
		_, group, _ = strings.Cut(string(own), "0::")
	}
	group, _, _ = strings.Cut(group, "\n")
	parent := filepath.Join(hierarchy, group)
	members, _ := os.ReadFile(filepath.Join(parent, "cgroup.procs")) // It is missing where a container sees its group as the top.
	if len(members) == 0 {
		parent = hierarchy
		members, _ = os.ReadFile(filepath.Join(parent, "cgroup.procs"))
	}
	dir, err := "", errors.New("the test's own cgroup is out of sight")
	if slices.Contains(strings.Fields(string(members)), fmt.Sprint(os.Getpid())) {
		dir = filepath.Join(parent, "kserve-test-"+rand.Text())
		err = os.Mkdir(dir, 0o700)
	}
	if err == nil {
		t.Cleanup(func() { must.NoError(t, os.Remove(dir)) })
		err = os.WriteFile(filepath.Join(dir, limitFile), fmt.Append(nil, mib<<20), 0o600)
	}
	if err != nil {
		t.Logf("using GOMEMLIMIT, for want of a memory cgroup: %v", err)
		return fmt.Sprintf("export GOMEMLIMIT=%dMiB", mib*3/4-8)
	}
	return fmt.Sprintf("echo $$ > %q", filepath.Join(dir, "cgroup.procs"))
}

// startAfter starts the brokers in one process, which first runs a shell command.
func startAfter(t *testing.T, command string, o kserve.Options) *rig.Cluster {
	t.Helper()
	c, err := kserve.Prepare(o)
	must.NoError(t, err)
	n := c.Node(1)
	n.Command = append([]string{"sh", "-c", command + ` && exec "$@"`, "sh"}, n.Command...)
	return c.StartFor(t)
}

// crowd opens connections to each broker in turn, sends the bytes on each, and reads nothing. They last until the test ends.
func crowd(t *testing.T, c *rig.Cluster, count int, frames []byte) {
	t.Helper()
	var senders sync.WaitGroup
	t.Cleanup(senders.Wait)
	for i := range count {
		conn, err := c.DialContext(rig.Context(t), "tcp", c.Addrs()[i%len(c.Addrs())])
		if err != nil {
			continue // A refusal may be so quick that the dial sees it.
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.(*net.TCPConn).SetReadBuffer(4 << 10)   // The broker may have hung up.
		senders.Go(func() { _, _ = conn.Write(frames) }) // Likewise.
	}
}

// awaitRoom waits until every broker has noticed that a crowd has left, and serves many new connections at once.
func awaitRoom(t *testing.T, c *rig.Cluster) {
	t.Helper()
	ctx := rig.Context(t)
	clustertest.Eventually(t, func() error {
		for _, addr := range slices.Repeat(c.Addrs(), 50) {
			conn, err := c.Dial(ctx, addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := conn.Do(ctx, kmsg.NewPtrApiVersionsRequest()); err != nil {
				return err
			}
		}
		return nil
	})
}

// fill writes one record to each partition of a topic.
func fill(t *testing.T, client *kgo.Client, topic string, partitions int32, size int) {
	t.Helper()
	var records []*kgo.Record
	for p := range partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: make([]byte, size)})
	}
	must.NoError(t, client.ProduceSync(rig.Context(t), records...).FirstErr())
}

func plainProducer(t *testing.T, c *rig.Cluster) *kgo.Client {
	t.Helper()
	return clustertest.NewClient(t, c, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.BrokerMaxWriteBytes(2<<20))
}

// readAll has a new consumer read so many records of a topic.
func readAll(t *testing.T, c *rig.Cluster, topic string, want int) {
	t.Helper()
	client, ctx := clustertest.NewClient(t, c, kgo.ConsumeTopics(topic), kgo.MetadataMinAge(100*time.Millisecond)), rig.Context(t)
	defer client.Close()
	for read := 0; read < want; {
		read += client.PollFetches(ctx).NumRecords()
		if ctx.Err() != nil {
			t.Fatalf("read %d of %d records", read, want)
		}
	}
}

// fetchOfAll asks for the partitions of a topic from their start, and waits for minBytes.
func fetchOfAll(topic string, partitions, minBytes int32) []byte {
	req := raw.FetchRequest(topic, 0, time.Minute)
	req.MaxBytes, req.MinBytes, req.SessionEpoch = 50<<20, minBytes, -1
	for p := int32(1); p < partitions; p++ {
		next := req.Topics[0].Partitions[0]
		next.Partition = p
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, next)
	}
	return raw.Frame(req, 1)
}

func awaitLogged(t *testing.T, c *rig.Cluster, text string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		if clustertest.TimesLogged(t, c, text) == 0 {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

func TestBrokersServeWithinADescriptorLimit(t *testing.T) {
	for _, tc := range []struct{ brokers, descriptors, partitions int32 }{{1, 256, 400}, {3, 512, 200}} {
		t.Run(fmt.Sprint(tc.brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			c := startAfter(t, fmt.Sprint("ulimit -n ", tc.descriptors), kserve.Options{Brokers: int(tc.brokers)})
			clustertest.CreateTopic(t, c, raw.Topic{Name: "wide", Partitions: tc.partitions, Factor: int16(tc.brokers)})
			producer := plainProducer(t, c)
			fill(t, producer, "wide", tc.partitions, 40_000)

			t.Run("stalled readers", func(t *testing.T) {
				crowd(t, c, 30, bytes.Repeat(fetchOfAll("wide", tc.partitions, 1), 20))
				readAll(t, c, "wide", int(tc.partitions))
			})
			t.Run("too many connections", func(t *testing.T) {
				crowd(t, c, 2*int(tc.descriptors), raw.Frame(kmsg.NewPtrApiVersionsRequest(), 1))
				awaitLogged(t, c, "ulimit -n")
				fill(t, producer, "wide", tc.partitions, 1)
			})
			readAll(t, c, "wide", 2*int(tc.partitions))
			if n := clustertest.TimesLogged(t, c, "too many open files"); n > 0 {
				t.Errorf("the process ran out of descriptors %d times", n)
			}
		})
	}
}

func TestLimitTooLowToRunIsAClearError(t *testing.T) {
	binary, err := kserve.Binary()
	must.NoError(t, err)
	out, err := exec.CommandContext(rig.Context(t), "sh", "-c", `ulimit -n 40 && exec "$@"`, "sh",
		binary, "--ephemeral", "--listen", "127.0.0.1:0", "--http", "off").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "may open 40 files, but kserve needs at least 80: raise") {
		t.Errorf("got %v and:\n%s", err, out)
	}
}

// produceAtOnce sends a batch on many connections, and returns the first error.
func produceAtOnce(t *testing.T, c *rig.Cluster, connections int, topic string, batch []byte) error {
	t.Helper()
	ctx := rig.Context(t)
	state, err := clustertest.Dial(t, c, c.Addrs()[0]).Partition(ctx, topic)
	must.NoError(t, err)
	errs := make([]error, connections)
	var all sync.WaitGroup
	for i := range errs {
		conn := clustertest.Dial(t, c, c.Addrs()[state.Leader-1])
		all.Go(func() { _, errs[i] = conn.Produce(ctx, raw.ProduceRequest(topic, -1, rig.Patience, batch)) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// commitUntilRefused makes groups with 400 KB of offsets each, until a coordinator has no memory for another.
func commitUntilRefused(ctx context.Context, client *kgo.Client, topic string, isShort func() bool) error {
	var offsets kadm.Offsets
	for p := range int32(100) {
		offsets.Add(kadm.Offset{Topic: topic, Partition: p, LeaderEpoch: -1, Metadata: strings.Repeat("m", 4000)})
	}
	for i := range 1000 {
		err := kadm.NewClient(client).CommitAllOffsets(ctx, fmt.Sprint("group", i), offsets)
		switch {
		case err == nil, errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.NotCoordinator):
		case !errors.Is(err, kerr.CoordinatorLoadInProgress):
			return err
		case isShort():
			return nil
		}
	}
	return errors.New("400 MB of offsets were taken")
}

func TestBrokersSlowOrRefuseIn128MiB(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			// The resident set includes the program's code, which the kernel can drop.
			const mib, codeMiB, partitions = 128, 20, 500
			c := startAfter(t, capMemory(t, mib), kserve.Options{Brokers: brokers, Settings: []string{"log.cleaner.backoff.ms=100"}})
			factor := int16(brokers)
			clustertest.CreateTopic(t, c, raw.Topic{Name: "wide", Partitions: partitions, Factor: factor})
			clustertest.CreateTopic(t, c, raw.Topic{Name: "large", Partitions: 1, Factor: factor})
			producer := plainProducer(t, c)
			fill(t, producer, "wide", partitions, 20_000)
			endures := func(name string, ordeal func(t *testing.T)) {
				t.Run(name, ordeal)
				peak, err := c.Node(1).PeakResidentBytes()
				t.Logf("after %s, the peak is %d MiB", name, peak>>20)
				if err != nil || peak > (mib+codeMiB)<<20 {
					t.Fatalf("the process has taken %d MiB: %v", peak>>20, err)
				}
				fill(t, producer, "wide", 1, 1)
			}

			endures("large produces", func(t *testing.T) {
				must.NoError(t, produceAtOnce(t, c, 150, "large", raw.Seal(raw.NewBatch(strings.Repeat("x", 1_000_000)))))
				if produceAtOnce(t, c, 2, "large", make([]byte, 90<<20)) == nil {
					t.Error("a request of 90 MiB was taken")
				}
				awaitLogged(t, c, "the broker's memory limit allows")
			})
			endures("compressed produces", func(t *testing.T) {
				if err := produceAtOnce(t, c, 4, "large", bomb(t, kgo.ZstdCompression())); !errors.Is(err, kerr.InvalidRecord) {
					t.Errorf("a bomb got %v", err)
				}
			})
			endures("stalled readers", func(t *testing.T) {
				described := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "wide"}
				configs := &kmsg.DescribeConfigsRequest{Version: 4, IncludeDocumentation: true}
				configs.Resources = slices.Repeat([]kmsg.DescribeConfigsRequestResource{described}, 1000)
				crowd(t, c, 200, fetchOfAll("wide", partitions, 1))
				crowd(t, c, 100, fetchOfAll("wide", partitions, 50<<20))
				crowd(t, c, 50, bytes.Repeat(raw.Frame(&kmsg.MetadataRequest{Version: 12}, 1), 50))
				crowd(t, c, 20, raw.Frame(configs, 1))
				readAll(t, c, "wide", partitions)
			})
			endures("many connections", func(t *testing.T) {
				crowd(t, c, 2000, raw.Frame(kmsg.NewPtrApiVersionsRequest(), 1))
				awaitLogged(t, c, "connections of clients: raise the memory limit")
			})
			awaitRoom(t, c)
			endures("compaction", func(t *testing.T) { compactsManyKeys(t, c, producer, factor) })
			endures("many partitions", func(t *testing.T) {
				conn, ctx := clustertest.Dial(t, c, c.Addrs()[0]), rig.Context(t)
				var err error
				for i := 0; err == nil; i++ {
					err = conn.CreateTopic(ctx, raw.Topic{Name: fmt.Sprint("more", i), Partitions: 1000, Factor: factor})
				}
				if !errors.Is(err, kerr.PolicyViolation) {
					t.Errorf("the last topic got %v", err)
				}
			})
			endures("many groups", func(t *testing.T) {
				isShort := func() bool { return clustertest.TimesLogged(t, c, "memory is short") > 0 }
				must.NoError(t, commitUntilRefused(rig.Context(t), clustertest.NewClient(t, c, kgo.RequestRetries(0)), "wide", isShort))
			})
			endures("a crash, and readers of what has to be checked", func(t *testing.T) {
				c.Node(1).Kill()
				must.NoError(t, c.Start(rig.Context(t)))
				crowd(t, c, 150, fetchOfAll("large", 1, 1))
				readAll(t, c, "wide", partitions)
			})
		})
	}
}

// compactsManyKeys writes more keys than the key map holds in 128 MiB, the first of them twice, and waits for one copy to go.
func compactsManyKeys(t *testing.T, c *rig.Cluster, producer *kgo.Client, factor int16) {
	t.Helper()
	settings := map[string]string{"cleanup.policy": "compact", "segment.bytes": "1048576", "min.cleanable.dirty.ratio": "0.01"}
	clustertest.CreateTopic(t, c, raw.Topic{Name: "keyed", Partitions: 1, Factor: factor, Configs: settings})
	ctx, keys := rig.Context(t), 400_000/int(factor)
	for i := range keys + 1 {
		producer.Produce(ctx, &kgo.Record{Topic: "keyed", Key: fmt.Append(nil, i%keys), Value: []byte{0}}, nil)
	}
	for range 2 { // These roll the segment.
		must.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "keyed", Key: []byte("last"), Value: make([]byte, 900_000)}).FirstErr())
	}
	clustertest.Eventually(t, func() error {
		if first := clustertest.Consume(t, c, "keyed", 0, 1)[0]; first.Offset == 0 {
			return errors.New("the first record is still there")
		}
		return nil
	})
}
