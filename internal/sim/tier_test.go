package sim

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestANewLeaderGoesOnFromTheTier(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.wantOffset("the latest tiered of none", replica.LatestTieredOffset, "-1@-1")
		began := time.Now()
		c.write(7)
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2, 3)
		second := time.Now()
		c.write(7)
		c.wantDisks(12, 14)
		c.wantObjects(4)
		c.wantReadable(c.Node(2), 0)
		c.wantReadable(c.Node(3), 0)

		c.wantOffset("the earliest", replica.EarliestOffset, "0@0")
		c.wantOffset("the earliest local", replica.EarliestLocalOffset, "12@1")
		c.wantOffset("the latest tiered", replica.LatestTieredOffset, "11@1")
		c.wantOffset("the earliest pending", replica.EarliestPendingUpload, "12@1")
		c.wantOffset("a time in the tier", began.Add(3500*time.Millisecond).UnixMilli(), "4@0")
		c.wantOffset("a later one", second.UnixMilli(), "7@1")
		c.wantOffset("a time on disk", second.Add(5500*time.Millisecond).UnixMilli(), "13@1")
		c.wantOffset("the greatest time", replica.GreatestTime, "13@1")
		ends := Ask[*kmsg.OffsetForLeaderEpochResponse](c.leader(), &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1,
			Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}}}})
		if end := ends.Topics[0].Partitions[0]; end.LeaderEpoch != 0 || end.EndOffset != 7 {
			t.Errorf("epoch 0 ends with %+v, want offset 7", end)
		}

		wantError(t, "a local retention by time", c.set("local.retention.ms", "5000"), nil)
		c.wantDisks(0, 0)
		c.wantOffset("the greatest time, in the tier", replica.GreatestTime, "13@1")
		c.wantReadable(c.Node(2), 0)
	})
}

func TestAWipedFollowerCopiesOnlyTheLocalPartAndKnowsTheProducers(t *testing.T) {
	runTiered(t, func(c *tiered) {
		first := ProduceRequest("t", -1, time.Minute, record.BatchHeader{ProducerID: 7}, "0")
		_, err := c.Node(1).Send(first)
		wantError(t, "the producer's one write", err, nil)
		c.next++
		c.write(9)
		c.Node(2).Wipe()
		c.Node(2).Start()
		c.AwaitReady()
		c.Node(1).AwaitState("t", 1, 1, 2, 3)
		wantLog(t, "the new disk", c.Node(2).Stored("t"), "9")

		wantError(t, "the stop", c.Node(3).Stop(), nil)
		wantError(t, "the stop", c.Node(1).Stop(), nil)
		c.Node(2).AwaitState("t", 2, 2)
		if offset, err := c.Node(2).Send(first); offset != 0 || err != nil {
			t.Errorf("the retry of a tiered batch went to offset %d: %v", offset, err)
		}
		c.wantReadable(c.Node(2), 0)
	})
}

func TestALeaderThatLacksTheTiersRecordsStartsAtItsEnd(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(2)
		wantError(t, "the stop", c.Node(3).Stop(), nil)
		c.write(8)
		c.Node(1).Kill()
		c.Node(2).Kill()
		c.Node(3).Start()
		c.Node(3).AwaitState("t", 3, 3)
		c.next = 9 // the one record that was on disk alone is lost
		c.write(4)
		c.Node(1).Start()
		c.Node(2).Start()
		c.wantDisks(12, 13)
		for _, m := range c.Brokers() {
			c.wantReadable(m, 0)
		}
	}, "unclean.leader.election.enable=true")
}

func TestADeposedLeadersUploadDoesNoHarm(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.Store.Suffer(StoreFault{Delay: 10 * time.Second})
		c.write(4)
		c.isolate(1)
		c.Store.Suffer(StoreFault{FailEvery: 1})
		c.Node(2).AwaitState("t", 2, 2, 3)
		c.Store.Suffer(StoreFault{})
		time.Sleep(time.Minute)
		c.Heal()
		c.wantDisks(3, 4)
		c.wantObjects(1)
		if c.tier().Len() != 1 || c.tier().Last().Uploader != 1 {
			t.Errorf("the tier ends with %+v, want the second leader's upload", c.tier().Last())
		}
		c.wantReadable(c.Node(1), 0)
	})
}

func TestAFailingStoreHoldsUpOnlyColdReads(t *testing.T) {
	for name, fault := range map[string]StoreFault{"down": {FailEvery: 1}, "hung": {Delay: time.Hour}, "unsure": {FailEvery: 1, Anyway: true}} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				c.write(4)
				c.wantDisks(3, 4)
				c.Store.Suffer(fault)
				began := time.Now()
				c.write(9)
				if values, _ := fetchFrom(c.leader(), 3); len(values) == 0 || time.Since(began) > 9100*time.Millisecond {
					t.Errorf("nine writes a second apart, and a read of %v, took %v", values, time.Since(began))
				}
				_, p := fetchFrom(c.leader(), 0)
				wantError(t, "a cold read", kerr.ErrorForCode(p.ErrorCode), kerr.KafkaStorageError)
				c.wantOffset("a time in the tier", 0, "KAFKA_STORAGE_ERROR")
				wantError(t, "a retention that all is past", c.set("retention.ms", "-1", "local.retention.ms", "1"), nil)
				time.Sleep(time.Minute)
				c.wantDisks(3, 13)

				c.Store.Suffer(StoreFault{})
				c.wantDisks(0, 0)
				c.wantReadable(c.leader(), 0)
			})
		})
	}
}

func TestAColdPartitionDoesNotHoldUpAFetchOfAWarmOne(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.CreateTopic("warm", []int32{1})
		c.Node(1).Produce("warm", -1, "a")
		c.write(4)
		c.Store.Suffer(StoreFault{Delay: 5 * time.Second})
		req, began := FetchRequest("t", 0, time.Minute), time.Now()
		req.Topics = append(req.Topics, FetchRequest("warm", 0, 0).Topics...)
		resp := Ask[*kmsg.FetchResponse](c.Node(1), req)
		if cold, warm := resp.Topics[0].Partitions[0], resp.Topics[1].Partitions[0]; cold.ErrorCode != 0 || len(warm.RecordBatches) == 0 || time.Since(began) > time.Second {
			t.Errorf("after %v: %+v", time.Since(began), resp.Topics)
		}
		c.wantReadable(c.Node(1), 0)
	})
}

func TestGarbledObjectsAreNeverServed(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(4)
		c.Store.Suffer(StoreFault{Garble: true})
		_, p := fetchFrom(c.leader(), 0)
		wantError(t, "a cold read", kerr.ErrorForCode(p.ErrorCode), kerr.KafkaStorageError)
	})
}

func TestRetentionAndDeletionReachTheStore(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(16)
		c.wantObjects(5)
		c.deleteBelow(4)
		c.wantObjects(4)
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2, 3)
		c.wantReadable(c.Node(2), 4)
		c.wantOffset("a time before the start", 0, "4@0")

		wantError(t, "a retention by size", c.set("retention.bytes", "450"), nil)
		c.wantObjects(2)
		c.wantReadable(c.Node(2), 9)
		c.deleteBelow(16)
		c.wantObjects(0)
		c.write(4)
		c.wantObjects(1)
		c.wantReadable(c.Node(2), 16)

		wantError(t, "a retention by time", c.set("retention.ms", "60000"), nil)
		c.wantDisks(0, 0)
		c.wantObjects(0)
		c.wantOffset("the earliest of none", replica.EarliestOffset, "20@1")
		c.write(4)
		c.wantObjects(1)
		_, err := c.admin.DeleteTopic(context.Background(), "t")
		wantError(t, "deleting the topic", err, nil)
		began := time.Now()
		c.wantObjects(0)
		if time.Since(began) > time.Second {
			t.Errorf("the deleted topic's objects went after %v", time.Since(began))
		}
	})
}

func TestTheSweepTakesOnlyThisClustersOrphans(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(4)
		image := c.Metadata()
		ours, key := image.Stored(image.TopicNamed("t").Partition(0).ID), c.tier().Last().Key
		foreign, unborn, short, future := ours, ours, key, key
		foreign.Cluster[0]++
		unborn.Topic[0]++
		short.End--
		future.Since += 1000
		kept := []string{ours.Prefix() + "notes.txt", foreign.Objects(short)[0], unborn.Objects(future)[0]}
		want := slices.Sorted(slices.Values(slices.Concat(c.Store.Names(), kept)))
		for _, name := range slices.Concat(kept, ours.Objects(short), unborn.Objects(key)) {
			wantError(t, name, c.Store.Put(context.Background(), name, strings.NewReader("x"), 1), nil)
		}
		time.Sleep(3 * time.Minute)
		wantLog(t, "the store", slices.Sorted(slices.Values(c.Store.Names())), strings.Join(want, " "))
	})
}

func TestTheTierIsPausedAndTurnedOffAsInKafka(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(7)
		wantError(t, "compaction", c.set("cleanup.policy", "compact,delete"), kerr.InvalidConfig)
		wantError(t, "turning it off", c.set("remote.storage.enable", "false"), kerr.InvalidConfig)
		wantError(t, "a pause", c.set("remote.log.copy.disable", "true", "local.retention.bytes", "-2"), nil)
		c.write(6)
		c.wantDisks(6, 13)
		c.wantObjects(2)
		c.wantReadable(c.leader(), 0)

		wantError(t, "turning it off", c.set("remote.storage.enable", "false", "remote.log.delete.on.disable", "true"), nil)
		c.wantObjects(0)
		c.wantReadable(c.leader(), 6)

		wantError(t, "turning it on again", c.set("remote.storage.enable", "true", "remote.log.copy.disable", "false", "local.retention.bytes", "1"), nil)
		c.wantDisks(12, 13)
		c.wantReadable(c.leader(), 6)
	})
}

func TestUploadsWaitForTheCopyLag(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(4)
		time.Sleep(50 * time.Second)
		wantLog(t, "the store", c.Store.Names(), "")
		time.Sleep(10 * time.Second)
		if c.tier().End != 3 {
			t.Errorf("after the lag, the tier ends at %d", c.tier().End)
		}
	}, "local.retention.bytes=-2", "remote.copy.lag.ms=60000")
}

func TestABrokerWithoutTheStoreDeletesNothing(t *testing.T) {
	runTiered(t, func(c *tiered) {
		blind := c.AddBroker("remote.log.storage.url")
		c.AwaitReady()
		c.CreateTopic("u", []int32{1, 4}, "remote.storage.enable=true", "internal.segment.bytes=220", "local.retention.bytes=1")
		c.Node(1).Produce("u", -1, words("a b c d")...)
		time.Sleep(time.Minute)
		wantLog(t, "with the store", c.Node(1).Stored("u"), "d")
		wantLog(t, "without it", blind.Stored("u"), "a b c d")
	})
}

func TestAnEmptiedTieredLogIsElectedOverOneThatDiverged(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(1)
		wantError(t, "the stop", c.Node(3).Stop(), nil)
		c.Cut(1, 2)
		c.Node(1).Produce("t", 1, words("never committed")...)
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2)
		c.write(1)
		c.Eventually(func() error { return wantNone("records on the leader's disk", len(c.Node(2).Stored("t"))) })
		c.Node(2).Kill()
		c.Heal()
		c.Node(1).Start()
		time.Sleep(time.Second)
		c.Node(2).Start()
		c.Node(2).AwaitState("t", 2, 1, 2)
	}, "local.retention.ms=5000")
}
