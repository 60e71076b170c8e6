package storage_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const paymentsTopic = "payments"

func runKserve(t *testing.T, args ...string) string {
	t.Helper()
	binary, err := kserve.Binary()
	must.NoError(t, err)
	out, err := rig.Run(rig.Context(t), exec.Command(binary, args...))
	must.NoError(t, err)
	return out
}

// payInTransactions writes each number to both partitions of paymentsTopic, and commits the even
// ones. The count is of the transactions that have ended.
func payInTransactions(t *testing.T, c *rig.Cluster) (ended *atomic.Int64, stop func()) {
	client := clustertest.NewClient(t, c, kgo.TransactionalID("payer"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	var stopping atomic.Bool
	ended, failure := new(atomic.Int64), make(chan error, 1)
	go func(ctx context.Context) {
		var err error
		for i := 0; err == nil && !stopping.Load(); i++ {
			value := fmt.Append(nil, i)
			if err = client.BeginTransaction(); err == nil {
				err = client.ProduceSync(ctx, &kgo.Record{Topic: paymentsTopic, Value: value}, &kgo.Record{Topic: paymentsTopic, Partition: 1, Value: value}).FirstErr()
			}
			if err == nil {
				err = client.EndTransaction(ctx, i%2 == 0)
				ended.Add(1)
			}
		}
		failure <- err
	}(rig.Context(t))
	return ended, func() {
		stopping.Store(true)
		must.NoError(t, <-failure)
	}
}

// wholeLog reads a partition to its high watermark, with its markers.
func wholeLog(t *testing.T, c *rig.Cluster, topic string, partition int32, level kgo.IsolationLevel) (records []*kgo.Record) {
	t.Helper()
	client := clustertest.NewClient(t, c, kgo.KeepControlRecords(), kgo.FetchIsolationLevel(level),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))
	defer client.Close()
	ctx := rig.Context(t)
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	must.NoError(t, err)
	must.NoError(t, ends.Error())
	for len(records) == 0 || records[len(records)-1].Offset+1 < ends[topic][partition].Offset {
		fetches := client.PollFetches(ctx)
		must.NoError(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func sameRecord(a, b *kgo.Record) bool {
	return a.Offset == b.Offset && a.Timestamp.Equal(b.Timestamp) && a.Attrs == b.Attrs && a.ProducerID == b.ProducerID &&
		a.LeaderEpoch == b.LeaderEpoch && string(a.Key) == string(b.Key) && string(a.Value) == string(b.Value)
}

// readAsGroup reads n records of loadTopic as a member, commits them, and leaves.
func readAsGroup(t *testing.T, c *rig.Cluster, n int) (offsets []int64) {
	t.Helper()
	client := clustertest.NewClient(t, c, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(load.Topic), kgo.DisableAutoCommit())
	defer client.Close()
	for len(offsets) < n {
		fetches := client.PollRecords(rig.Context(t), n-len(offsets))
		must.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { offsets = append(offsets, r.Offset) })
	}
	must.NoError(t, client.CommitUncommittedOffsets(rig.Context(t)))
	return offsets
}

func restoreCluster(t *testing.T, url string, o kserve.Options) *rig.Cluster {
	t.Helper()
	c, err := kserve.Prepare(o)
	must.NoError(t, err)
	first := c.Node(1)
	if o.Layout == kserve.OneProcess {
		runKserve(t, "restore", url, "--data-dir", first.Dir, "--brokers", fmt.Sprint(o.Brokers))
	} else {
		staging := filepath.Join(c.Dir, "staging")
		runKserve(t, "restore", url, "--data-dir", staging, "--voters", first.Command[slices.Index(first.Command, "--voters")+1])
		for _, n := range c.Nodes {
			must.NoError(t, os.RemoveAll(n.Dir))
			must.NoError(t, os.Rename(filepath.Join(staging, fmt.Sprint("node", n.ID)), n.Dir))
		}
	}
	return c.StartFor(t)
}

func TestThreeBrokersAreBackedUpUnderLoadAndRestored(t *testing.T) {
	t.Parallel()
	c, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: kserve.Combined})
	must.NoError(t, err)
	http, err := c.ReservePorts(1)
	must.NoError(t, err)
	c.Node(2).Command[slices.Index(c.Node(2).Command, "--http")+1] = http[0]
	c.StartFor(t)
	clustertest.CreateTopic(t, c, raw.Topic{Name: paymentsTopic, Partitions: 2, Factor: 3})
	flow := load.Start(t, c, raw.Topic{Partitions: 1, Factor: 3})
	ended, stopPaying := payInTransactions(t, c)
	undecided := clustertest.NewClient(t, c, kgo.TransactionalID("undecided"), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must.NoError(t, undecided.BeginTransaction())
	must.NoError(t, undecided.ProduceSync(rig.Context(t), &kgo.Record{Topic: paymentsTopic, Value: []byte("undecided")}).FirstErr())

	url := t.TempDir()
	var taken struct {
		Bytes  int64
		Copied int64 `json:"copied_bytes"`
	}
	var acked, paid int64
	for range 2 {
		readAsGroup(t, c, 50)
		flow.AwaitProgress(t)
		flow.Await(t, func() bool { return ended.Load() >= paid+10 })
		acked, paid = flow.Acked(), ended.Load()
		must.NoError(t, json.Unmarshal([]byte(runKserve(t, "backup", url, "-b", c.Addrs()[0], "--http", http[0], "--json")), &taken))
	}
	if taken.Copied == 0 || taken.Copied >= taken.Bytes {
		t.Errorf("the repeat has copied %d of %d bytes", taken.Copied, taken.Bytes)
	}
	stopPaying()
	flow.Stop()
	type partition struct {
		topic string
		index int32
	}
	source := map[partition][]*kgo.Record{{load.Topic, 0}: nil, {paymentsTopic, 0}: nil, {paymentsTopic, 1}: nil}
	for p := range source {
		source[p] = wholeLog(t, c, p.topic, p.index, kgo.ReadUncommitted())
	}
	for _, n := range c.Nodes {
		n.Kill()
		must.NoError(t, os.RemoveAll(n.Dir))
	}

	for name, o := range map[string]kserve.Options{"one": {Brokers: 1}, "three": {Brokers: 3}, "three processes": {Brokers: 3, Layout: kserve.Combined}} {
		t.Run(name, func(t *testing.T) {
			r := restoreCluster(t, url, o)
			for p, want := range source {
				got := wholeLog(t, r, p.topic, p.index, kgo.ReadUncommitted())
				for got[len(got)-1].LeaderEpoch > want[len(want)-1].LeaderEpoch && got[len(got)-1].Attrs.IsControl() {
					got = got[:len(got)-1] // the restore's own aborts
				}
				if len(got) > len(want) || !slices.EqualFunc(got, want[:len(got)], sameRecord) || p.topic == load.Topic && int64(len(got)) < acked {
					t.Errorf("%v: its %d records are not the first of the source's %d, or fewer than were acknowledged", p, len(got), len(want))
				}
				clustertest.StoredBatches(t, r, p.topic, p.index)
			}
			var shown [2]int64
			for index := range int32(2) {
				next := int64(0)
				for _, record := range wholeLog(t, r, paymentsTopic, index, kgo.ReadCommitted()) {
					if record.Attrs.IsControl() {
						continue
					} else if string(record.Value) != fmt.Sprint(next) {
						t.Fatalf("partition %d shows payment %s, want %d", index, record.Value, next)
					}
					next += 2
				}
				if next < paid {
					t.Errorf("partition %d lacks payment %d, of %d that had ended", index, next, paid)
				}
				shown[index] = next
			}
			if shown[0] != shown[1] {
				t.Errorf("the partitions show the payments below %v", shown)
			}
			if got := readAsGroup(t, r, 1); got[0] != 100 {
				t.Errorf("the group resumes at %d, want 100", got[0])
			}
			clustertest.WriteValues(t, clustertest.NewClient(t, r, kgo.RecordPartitioner(kgo.ManualPartitioner())), load.Topic, 0, "after")
			must.NoError(t, r.AwaitInSync(rig.Context(t), load.Topic))
		})
	}
}

func TestTheBackupPage(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.ShellBlocks(t, "docs/backup.md", 6), manual.NewShell(t)
	first := shell.Serve(blocks[0])
	manual.WantPrinted(t, shell.Run(blocks[1]), `topics: 1, partitions: 2, groups: 1, records: [\d.]+ k?B\); \d{2,3} B were new`)
	first.Kill()
	manual.WantPrinted(t, shell.Run(blocks[2]), `\n1 .* 100 .*\n2 .* 110 .*\nthe backup is whole: generation 2 .*\nrestored .*\nstart it with: `+strings.TrimSpace(blocks[3]))
	shell.Serve(blocks[3])
	manual.WantPrinted(t, shell.Run(blocks[4]), `^ *50\n`)
	manual.WantPrinted(t, shell.Run(blocks[5]), `node1\nnode2\nnode3`)

	for command, want := range map[string]string{
		"kserve backup shop-backup":                                                          "another cluster",
		"kserve restore shop-backup --data-dir restored":                                     "restored is not empty",
		"kserve restore nowhere --check":                                                     "no backup has ever finished here",
		"kserve backup shop-backup --keep 0":                                                 "--keep must be at least 1",
		"kserve restore shop-backup --check --generation 3":                                  "no generation 3",
		"kserve restore shop-backup --list --check":                                          "--list shows every generation",
		"kserve restore shop-backup --data-dir a --topic-config retention.ms=1":              `110 of topic orders.*--allow-expired`,
		"kserve backup hdfs//namenode:8020/a":                                                "looks mistyped",
		"kserve restore s3:/bucket --check":                                                  "must be s3://BUCKET/PREFIX",
		"kserve restore shop-backup":                                                         "either --data-dir or --check",
		"kserve restore shop-backup --data-dir a --brokers 0":                                "at least 1",
		"kserve restore shop-backup --data-dir a --replication-factor 2":                     "between 1 and the number of brokers",
		"kserve restore shop-backup --data-dir a --topic-config a=1":                         "unknown topic setting",
		"mkdir -p b/restore.incomplete; kserve --data-dir b --listen 127.0.0.1:0 --http off": "a restore that has not finished",
	} {
		_, err := shell.Try(command)
		manual.WantPrinted(t, fmt.Sprint(err), want)
	}
}

func TestAMovedDirectoryTakesItsBackupsOver(t *testing.T) {
	t.Parallel()
	shell := manual.NewShell(t)
	node := shell.Serve("kserve --data-dir first --topic orders")
	shell.Run("seq 5 | kserve produce orders; kserve backup copy")
	must.NoError(t, node.Stop(rig.Context(t)))
	shell.Run("cp -a first second")
	shell.Serve("kserve --data-dir second")
	_, err := shell.Try("kserve backup copy --keep 1")
	manual.WantPrinted(t, fmt.Sprint(err), "a copy of .*--take-over 1")
	manual.WantPrinted(t, shell.Run("kserve backup copy --take-over 1"), "backed up generation 2 .* 0 B were new")
	manual.WantPrinted(t, shell.Run("kserve backup copy --keep 2"), "deleted generations: 1\n")
	manual.WantPrinted(t, shell.Run("kserve restore copy --list --json"), `^{"generations":\[{"generation":2,.*"records":5,.*{"generation":3,`)
}

func TestAUserLogsInToARestoredCluster(t *testing.T) {
	t.Parallel()
	const serve = "kserve --user admin:secret --set super.users=User:admin --set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	shell := manual.NewShell(t)
	shell.Run(`cat > seed.yaml <<'END'
topics: [{name: orders}, {name: wages}]
users: [{name: bob, password: builder}]
acls: [{principal: "User:bob", topic: orders, operations: [read, write]}]
END`)
	first := shell.Serve(serve + " --seed seed.yaml")
	shell.Run("echo paid | kserve produce orders --user bob:builder")
	for flags, want := range map[string]string{"--user bob:builder": "wages-0.*TOPIC_AUTHORIZATION_FAILED", "--user admin:secret --token wrong": "--token"} {
		_, err := shell.Try("kserve backup copy " + flags)
		manual.WantPrinted(t, fmt.Sprint(err), want)
	}
	shell.Run("kserve --user admin:secret backup copy; kserve restore copy --data-dir restored")
	first.Kill()
	shell.Serve(serve + " --data-dir restored")
	manual.WantPrinted(t, shell.Run("kserve consume orders --from-beginning --exit-at-end --user bob:builder"), "^paid\n")
}
