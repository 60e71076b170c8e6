package backup

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

func (c *cluster) commit(group, topic string, offset int64, note string) {
	c.T.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: 0, Metadata: note})
	must.NoError(c.T, c.Admin.CommitAllOffsets(c.ctx(), group, offsets))
}

func (c *cluster) committed(group, topic string) string {
	c.T.Helper()
	offsets, err := c.Admin.FetchOffsets(c.ctx(), group)
	must.NoError(c.T, err)
	if o, ok := offsets.Lookup(topic, 0); ok {
		return fmt.Sprintf("%d %d %q", o.At, o.LeaderEpoch, o.Metadata)
	}
	return "none"
}

func (c *cluster) begin(id string) *kgo.Client {
	c.T.Helper()
	client := c.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	must.NoError(c.T, client.BeginTransaction())
	return client
}

func TestOffsetsSurvive(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 3), newStore()
		for _, topic := range []string{"cut", "emptied", "unused", "gone"} {
			c.create(topic, 1, 3)
		}
		c.write(c.client, "cut", "a=1")
		c.write(c.client, "cut", "b=2", "c=3")
		for range 3 {
			must.NoError(t, c.Fleet.MoveLeader(c.ctx(), "cut", 0, c.Fleet.Metadata().TopicNamed("cut").Partition(0).Replicas[1]))
		}
		c.write(c.client, "cut", "d=4")
		c.write(c.client, "emptied", "a=1", "b=2")
		c.commit("reader", "cut", 3, "\xff")
		c.commit("reader", "gone", 0, "")
		c.commit("ahead", "cut", 99, "")
		c.commit("deleted", "cut", 1, "")
		c.backup(store)
		c.deleteBelow("cut", 2) // inside the second batch of a chunk that stays
		c.deleteBelow("emptied", 2)
		_, err := c.Admin.DeleteGroup(c.ctx(), "deleted")
		must.NoError(t, err)
		_, err = c.Admin.DeleteTopic(c.ctx(), "gone")
		must.NoError(t, err)
		if got := c.backup(store); got.Topics != 3 || got.Groups != 2 || got.CopiedBytes != 0 {
			t.Errorf("the repeat reports %+v", got)
		}

		for _, brokers := range []int{1, 3} {
			r := restored(t, store, brokers)
			wantLines(t, r.read("cut"), "2 c=3", "3 d=4")
			wantLines(t, []string{r.committed("reader", "cut"), r.committed("ahead", "cut"), r.committed("deleted", "cut")}, `3 0 "\xff"`, `4 -1 ""`, "none")
			for topic, want := range map[string]string{"cut": "4 new=1", "emptied": "2 new=1", "unused": "0 new=1"} {
				r.write(r.client, topic, "new=1")
				got := r.read(topic)
				wantLines(t, got[len(got)-1:], want)
			}
		}
	})
}

func TestAnOldBackupKeepsItsGroups(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1)
		c.write(c.client, "orders", "a=1")
		c.commit("reader", "orders", 1, "")
		c.backup(store)
		c.client.Close()
		must.NoError(t, c.Fleet.Close())
		time.Sleep(time.Hour)
		r := restored(t, store, 1, "offsets.retention.minutes=30", "offsets.retention.check.interval.ms=1000")
		time.Sleep(10 * time.Second)
		wantLines(t, []string{r.committed("reader", "orders")}, `1 0 ""`)
	})
}

func TestSettingsUsersAndACLsSurvive(t *testing.T) {
	simulate(t, func(t *testing.T) {
		const authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		c, store := start(t, 3, authorizer, "super.users=User:ANONYMOUS"), newStore()
		c.create("orders", 4, 3, "min.insync.replicas=3", "retention.ms=5", "leader.replication.throttled.replicas=0:3")
		_, err := c.Admin.AlterUserSCRAMs(c.ctx(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "secret"}})
		must.NoError(t, err)
		_, err = c.Admin.CreateACLs(c.ctx(), kadm.NewACLs().Allow("User:alice").Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
		must.NoError(t, err)
		_, err = c.Admin.AlterClientQuotas(c.ctx(), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1000}},
		}})
		must.NoError(t, err)
		_, err = c.Admin.AlterBrokerConfigs(c.ctx(), []kadm.AlterConfig{{Name: "log.retention.bytes", Value: new("7")}})
		must.NoError(t, err)
		_, err = c.Admin.AlterBrokerConfigs(c.ctx(), []kadm.AlterConfig{{Name: "log.retention.bytes", Value: new("8")}}, 1)
		must.NoError(t, err)
		_, err = c.client.Request(c.ctx(), &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "reader",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "consumer.session.timeout.ms", Value: new("50000")}},
		}, {
			ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: "all",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "metrics", Value: new("*")}},
		}}})
		must.NoError(t, err)
		c.backup(store)

		disk := vfs.NewMem()
		to := targetOf(t, disk, 2)
		to.TopicConfigs = config.Overrides{"retention.ms": "-1"}
		outcome, err := Restore(t.Context(), store, 0, to, new(Progress))
		must.NoError(t, err)
		wantLines(t, outcome.Notes, "topic orders: min.insync.replicas is lowered to 2")
		was, is := c.Fleet.Metadata(), startOn(t, disk, 2).Fleet.Metadata()
		if !bytes.Equal(was.Portable(), is.Portable()) {
			t.Error("the portable metadata differs")
		}
		orders := is.TopicNamed("orders")
		wantLines(t, []string{
			fmt.Sprint(is.Credentials.Len(), is.ACLs.Len(), is.Quotas.Len(), is.Subscriptions.Len(), is.ConfiguredGroups()),
			fmt.Sprint(is.Overrides(ids.NoNode), is.Overrides(1)),
			fmt.Sprint(orders.ID, orders.Overrides, orders.Partition(0).Replicas, orders.Partition(1).Replicas),
		}, "1 1 1 1 1", "map[log.retention.bytes:7] map[]", was.TopicNamed("orders").ID.String()+" map[min.insync.replicas:2 retention.ms:-1] [1 2] [2 1]")
	})
}

func TestATieredTopicComesBackWholeAndLocal(t *testing.T) {
	simulate(t, func(t *testing.T) {
		tier := []string{"remote.log.storage.url=file:///tier", "remote.log.manager.task.interval.ms=1000", "log.retention.check.interval.ms=1000"}
		c, store := start(t, 1, tier...), newStore()
		c.create("cold", 1, 1, "remote.storage.enable=true", "segment.bytes=1048576", "local.retention.bytes=1")
		c.writeChunks("cold", 0)
		time.Sleep(time.Minute)
		local, err := c.Admin.ListLocalLogStartOffsets(c.ctx(), "cold")
		must.NoError(t, err)
		if local["cold"][0].Offset < 3 {
			t.Fatalf("the disk still starts at %d", local["cold"][0].Offset)
		}
		c.backup(store)
		r := restored(t, store, 1, tier...)
		time.Sleep(time.Minute)
		wantLines(t, r.read("cold"), c.read("cold")...)
		if image := r.Fleet.Metadata(); image.TopicNamed("cold").Tiered() || image.Counters.TierID != (metadata.UUID{}) {
			t.Error("the new cluster uses the tier")
		}
	})
}

func TestOpenTransactionsAreAbortedAndHoldNothingBack(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1)
		aborted, open, committed := c.begin("aborted"), c.begin("open"), c.begin("committed")
		c.write(aborted, "orders", "aborted=1")
		must.NoError(t, aborted.EndTransaction(c.ctx(), kgo.TryAbort))
		time.Sleep(time.Second)
		c.write(open, "orders", "open=1")
		c.write(committed, "orders", "committed=1")
		must.NoError(t, committed.EndTransaction(c.ctx(), kgo.TryCommit))
		time.Sleep(time.Second)
		c.write(c.client, "orders", "plain=1")
		id, epoch, err := open.ProducerID(c.ctx())
		must.NoError(t, err)
		pending, err := (&kmsg.TxnOffsetCommitRequest{TransactionalID: "open", Group: "reader", ProducerID: id, ProducerEpoch: epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: "orders", TopicID: c.Fleet.Metadata().TopicNamed("orders").ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}},
			}},
		}).RequestWith(c.ctx(), open)
		must.NoError(t, err)
		if pending.Topics[0].Partitions[0].ErrorCode != 0 {
			t.Fatalf("%+v", pending)
		}
		c.backup(store)

		r := restored(t, store, 1)
		wantLines(t, r.read("orders"), "3 committed=1", "5 plain=1")
		wantLines(t, []string{r.committed("reader", "orders")}, "none")
		again := r.begin("open")
		r.write(again, "orders", "again=1")
		must.NoError(t, again.EndTransaction(r.ctx(), kgo.TryCommit))
		time.Sleep(time.Second)
		wantLines(t, r.read("orders"), "3 committed=1", "5 plain=1", "7 again=1")

		must.NoError(t, open.EndTransaction(c.ctx(), kgo.TryCommit))
		c.backup(store)
		r = restored(t, store, 1)
		wantLines(t, r.read("orders"), "2 open=1", "3 committed=1", "5 plain=1")
		wantLines(t, []string{r.committed("reader", "orders")}, `1 0 ""`)
	})
}

func TestAnAcknowledgedCommitIsWaitedFor(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 2, "transaction.state.log.replication.factor=1", "replica.lag.time.max.ms=60000"), newStore()
		c.create("orders", 1, 2)
		producer := c.begin("payer")
		c.write(producer, "orders", "paid=1")
		c.Inject(fault.Fault{Kind: fault.Hold, Broker: new(int32(c.Fleet.Metadata().TopicNamed("orders").Partition(0).Replicas[1]))})
		must.NoError(t, producer.EndTransaction(c.ctx(), kgo.TryCommit))
		_, err := c.tryBackup(store)
		wantError(t, err, `transaction "payer"`)
		time.AfterFunc(5*time.Second, func() { _ = c.Fleet.HealAll(t.Context()) })
		c.backup(store)
		wantLines(t, restored(t, store, 1).read("orders"), "0 paid=1")
	})
}

func TestNewProducerIDsLieAboveThoseInTheBatches(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1)
		c.write(c.client, "orders", "a=1")
		c.backup(store)
		m, by := newest(t, store)
		m.NextProducerID = 0 // as when the producer got its id after the export
		must.NoError(t, m.save(t.Context(), store, by))
		must.NoError(t, m.verify(t.Context(), store, new(Progress), func(partitionRef, record.Batch) {}))
		old, _, _ := c.client.ProducerID(c.ctx())
		r := restored(t, store, 1)
		if fresh, _, _ := r.client.ProducerID(r.ctx()); m.NextProducerID != old+1 || fresh < old+producerIDGap {
			t.Errorf("after id %d, the backup has %d as the next, and the new cluster gives %d", old, m.NextProducerID, fresh)
		}
	})
}

func TestRestoredBrokersAreLikeAnyOthers(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1)
		c.write(c.client, "orders", "a=1")
		c.backup(store)
		disk := vfs.NewMem()
		to := targetOf(t, disk, 2)
		to.ReplicationFactor = 2
		_, err := Restore(t.Context(), store, 0, to, new(Progress))
		must.NoError(t, err)
		logs, err := log.OpenManager(log.ManagerOptions{FS: disk, Dir: dataDir + "/broker2", Codecs: record.NewCodecs()})
		must.NoError(t, err)
		l, err := logs.Open(logs.Stored()[0], config.DefaultTopic())
		must.NoError(t, err)
		if l.Bounds().HighWatermark != 1 {
			t.Errorf("a broker that starts alone would hide its records: %+v", l.Bounds())
		}
		must.NoError(t, logs.Close())
		must.NoError(t, disk.RemoveAll(dataDir+"/broker1")) // the preferred leader
		r := startOn(t, disk, 3)
		time.Sleep(time.Minute)
		r.Inject(fault.Fault{Kind: fault.Kill, Broker: new(int32(2))})
		time.Sleep(time.Second)
		wantLines(t, r.read("orders"), "0 a=1")
	})
}
