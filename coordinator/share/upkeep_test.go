package share

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

func (f *fixture) wantNoTimers() {
	f.t.Helper()
	f.peek(func(s *shard) {
		if s.coldScheduled || s.pruneScheduled {
			f.t.Error("a tidy shard has a timer")
		}
	})
}

func TestASnapshotFollowsEnoughUpdates(t *testing.T) {
	test(t, func(f *fixture) {
		for i := range record.Offset(4) {
			f.wantError(f.write(f.a, 0, 0, StateBatch{i + 1, i + 1, Acknowledged, 1}), nil)
			f.Failover(stateTopic)
		}
		f.wantLog("SSuuSu")
		f.wantState(f.a, 0, 0, StateBatch{1, 4, Acknowledged, 1})
	}, "share.coordinator.snapshot.update.records.per.snapshot=2")
}

func TestPruningKeepsTheOldestSnapshotUntilThatIsWrittenAgain(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantNoTimers()
		for i := range record.Offset(3) {
			f.wantError(f.write(f.a, 0, i, StateBatch{5, 5 + i, Archived, 1}), nil)
		}
		f.wantError(f.write(f.b, 0, 8), nil)
		f.wantLog("SSuSuu")

		// The first update of a has lost its snapshot, and the load passes over it.
		time.Sleep(time.Minute)
		f.wantLog("SuSuu")
		f.wantState(f.a, 0, 2, StateBatch{5, 7, Archived, 1})
		f.wantState(f.b, 0, 8)

		time.Sleep(10 * time.Minute)
		f.wantLog("SS")
		f.wantNoTimers()
		f.wantState(f.a, 0, 2, StateBatch{5, 7, Archived, 1})
		f.wantState(f.b, 0, 8)
		f.wantNoTimers()
	}, "share.coordinator.snapshot.update.records.per.snapshot=1", "share.coordinator.state.topic.prune.interval.ms=60000")
}

func TestNothingIsPrunedInFavourOfAnUncommittedSnapshot(t *testing.T) {
	test(t, func(f *fixture) {
		release := f.HoldCommits(stateTopic)
		go func() { _ = f.initialize(f.a, 2, 5) }()
		time.Sleep(time.Hour)
		partition, err := f.Replicas.Partition(metadata.PartitionID{Topic: f.Image().TopicNamed(stateTopic).ID})
		f.wantError(err, nil)
		first := record.Offset(-1)
		_, err = partition.Scan(0, func(b record.Batch) error {
			if first < 0 {
				first = b.BaseOffset()
			}
			return nil
		})
		if err != nil || first != 0 {
			t.Fatalf("the log starts at %d: %v", first, err)
		}
		release()
		time.Sleep(time.Hour)
		f.wantLog("SS")
	})
}

func TestTheStateOfADeletedTopicGoes(t *testing.T) {
	test(t, func(f *fixture) {
		f.Apply(&metadata.TopicRemoved{ID: f.a.Partition.Topic})
		f.wantLog("SSx")

		// A tombstone that is refused is written in the next round of upkeep.
		time.Sleep(time.Hour)
		f.RefuseAppends(stateTopic)
		f.Apply(&metadata.TopicRemoved{ID: f.b.Partition.Topic})
		f.ChangePartitions(stateTopic, func(p *metadata.Partition) { p.Replicas = p.ISR }) // Appends are taken again.
		time.Sleep(time.Hour)
		f.wantLog("")
		f.wantNoTimers()
	})
}
