package backup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/relay"
)

// ledgers are the topics that every transaction of keepCommitting writes to.
var ledgers = []string{"first", "second", "third"}

// keepCommitting runs producers until it is told to stop. Transaction n of each writes "id-n" to every ledger,
// and commits n as the offset of the group of its own id.
func (c *cluster) keepCommitting(version int, ids ...string) (stop func()) {
	var (
		stopping atomic.Bool
		running  sync.WaitGroup
	)
	versions := kversion.Stable()
	if version == 1 {
		versions = kversion.V3_7_0()
	}
	for i, id := range ids {
		client := c.newClient(kgo.TransactionalID(id), kgo.MaxVersions(versions),
			kgo.ProducerLinger(0), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
		running.Go(func() {
			for n := int64(1); !stopping.Load(); n++ {
				if err := c.transact(client, id, n); err != nil {
					c.T.Errorf("transaction %d of %s: %v", n, id, err)
					return
				}
				time.Sleep(time.Duration(i) * 300 * time.Microsecond)
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		running.Wait()
	}
	c.T.Cleanup(stop)
	return stop
}

func (c *cluster) transact(client *kgo.Client, id string, n int64) error {
	ctx := context.WithoutCancel(c.T.Context())
	var records []*kgo.Record
	for _, topic := range ledgers {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, id, "-", n), Value: []byte("1")})
	}
	if err := errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, records...).FirstErr()); err != nil {
		return err
	}
	producer, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	_, err = client.Request(ctx, &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, Group: id, ProducerID: producer, ProducerEpoch: epoch})
	if err != nil {
		return err
	}
	_, err = client.Request(ctx, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, Group: id, ProducerID: producer, ProducerEpoch: epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: ledgers[0], TopicID: c.Fleet.Metadata().TopicNamed(ledgers[0]).ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: n}},
		}},
	})
	return errors.Join(err, client.EndTransaction(ctx, kgo.TryCommit))
}

func (c *cluster) wantWholeTransactions(ids ...string) {
	c.T.Helper()
	for _, id := range ids {
		var counts []int
		for _, topic := range ledgers {
			counts = append(counts, len(slices.DeleteFunc(c.read(topic), func(line string) bool { return !strings.Contains(line, " "+id+"-") })))
		}
		offset, _, _ := strings.Cut(c.committed(id, ledgers[0]), " ")
		if slices.Min(counts) != slices.Max(counts) || offset != fmt.Sprint(counts[0]) {
			c.T.Fatalf("the ledgers show %v transactions of %s, and its offset is %s", counts, id, offset)
		}
	}
}

func startLedgers(t *testing.T) *cluster {
	c := start(t, 3)
	c.create(ledgers[0], 1, 1)
	c.create(ledgers[1], 1, 3)
	c.create(ledgers[2], 1, 2, "cleanup.policy=compact")
	c.commit("warm-up", ledgers[0], 0, "")
	return c
}

func TestTransactionsAreRestoredWholeUnderSteadyLoad(t *testing.T) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				const generations = 8
				store, ids := newStore(), []string{"a", "b", "c", "d"}
				c := startLedgers(t)
				stop := c.keepCommitting(version, ids...)
				for slices.ContainsFunc(ids, func(id string) bool { return c.committed(id, ledgers[0]) == "none" }) {
					time.Sleep(20 * time.Millisecond)
				}
				for i := range generations {
					time.Sleep(time.Duration(i) * 700 * time.Microsecond)
					c.backup(store)
				}
				stop()
				for i := range generations {
					restoredFrom(t, store, i+1, 1).wantWholeTransactions(ids...)
				}
			})
		})
	}
}

func TestWithoutAHoldABusyClusterFailsTheBackupRatherThanTearIt(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := startLedgers(t)
		c.keepCommitting(2, "a", "b", "c", "d")
		for c.committed("a", ledgers[0]) == "none" {
			time.Sleep(20 * time.Millisecond)
		}
		from := c.source()
		from.Timeout, from.Exporter = 500*time.Millisecond, withoutHold{from.Exporter}
		_, err := Take(c.ctx(), from, newStore(), Options{}, new(Progress))
		wantError(t, err, errCommitting.Error(), "no such route")
	})
}

func TestAHoldEndsByItself(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := startWithOrders(t)
		producer := c.begin("payer")
		c.write(producer, "orders", "paid=1")
		must.NoError(t, relay.Cluster{Cluster: c.Fleet.Inspect()}.HoldCommits(c.ctx(), 2*time.Second))
		began := time.Now()
		must.NoError(t, producer.EndTransaction(c.ctx(), kgo.TryCommit))
		if waited := time.Since(began).Round(time.Second); waited != 2*time.Second {
			t.Errorf("the commit took %v", waited)
		}
	})
}

// Compaction removes a value that the backup has yet to read, for the sake of a later transaction.
func TestCompactionDuringABackupLosesNoKeyAndTearsNothing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1, eagerCleaner), newStore()
		c.create("table", 1, 1, eagerCompaction...)
		c.writeChunks("table", 1)
		c.backup(midway(store, func() {
			c.create("late", 1, 1)
			producer := c.begin("payer")
			c.write(producer, "table", "big14=new")
			c.write(producer, "late", "paid=1")
			must.NoError(t, producer.EndTransaction(c.ctx(), kgo.TryCommit))
			c.compact("table")
		}))
		c.wantSame(store, "table")
		c.wantSame(store, "late")
	})
}

func TestATombstoneThatComesAndGoesDuringABackupIsNotMissed(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1, eagerCleaner), newStore()
		c.create("table", 1, 1, eagerCompaction...)
		c.writeChunks("table", 1)
		c.write(c.client, "table", "big1")
		c.backup(midway(store, func() { c.compact("table") }))
		if left := strings.Join(c.read("table"), " "); strings.Contains(left, "big1=") {
			t.Fatalf("compaction has left %s", left)
		}
		c.wantSame(store, "table")
	})
}

// A broker that is cut off from the others still answers clients, with ends that lack what was committed since.
func TestADeposedLeaderDoesNotSayWhereALogEnds(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := start(t, 3)
		c.create("orders", 1, 3)
		c.write(c.client, "orders", "a=1")
		deposed := c.Fleet.Metadata().TopicNamed("orders").Partition(0).Leader
		c.Inject(fault.Fault{Kind: fault.Cut, Broker: new(int32(deposed))})
		for c.Fleet.Metadata().TopicNamed("orders").Partition(0).Leader == deposed {
			time.Sleep(time.Second)
		}

		from, addr := c.source(), c.Addrs()[deposed-1]
		misled, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DisableClientMetrics(),
			kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx, "tcp", addr) }))
		must.NoError(t, err)
		defer misled.Close()
		from.Client = misled
		export, err := from.Export(c.ctx(), inspect.Point{})
		must.NoError(t, err)
		m, _, err := manifestOf(export)
		must.NoError(t, err)
		_, err = newSource(from).offsets(c.ctx(), partitionsOf(m.Topics...), admin.Latest)
		wantError(t, err, "orders-0", "UNKNOWN_LEADER_EPOCH")
	})
}

func TestACutOfMorePartitionsThanOneRequestMayTag(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("wide", 1001, 1)
		c.write(c.client, "wide", "a=1")
		c.backup(store)
		wantLines(t, restored(t, store, 1).read("wide"), "0 a=1")
	})
}

// withoutHold is a cluster of a release that cannot hold commits.
type withoutHold struct{ Exporter }

func (withoutHold) HoldCommits(context.Context, time.Duration) error {
	return errors.New("no such route")
}
