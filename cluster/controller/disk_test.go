package controller

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

func partitionWithMinimum(t *testing.T, minISR string) *world {
	t.Helper()
	w := newPartition(t, "min.insync.replicas="+minISR)
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	return w
}

func (w *world) hasDisk(id ids.Node, disk vfs.Condition) {
	w.t.Helper()
	w.do(&Heartbeat{Sender: w.as(id), Applied: 1, Disk: disk})
}

func TestLeadersAndISRsAvoidBadDisks(t *testing.T) {
	type step struct {
		broker ids.Node
		disk   vfs.Condition
		want   string
	}
	for name, tc := range map[string]struct {
		minISR string
		steps  []step
	}{
		"a full leader":           {"2", []step{{1, vfs.Full, "2@1 [2 3] [] []"}, {1, vfs.Writable, "2@1 [2 3] [] []"}}},
		"a stalled follower":      {"2", []step{{3, vfs.Stalled, "1@0 [1 2] [] []"}}},
		"the minimum needs it":    {"3", []step{{1, vfs.Failing, "2@1 [1 2 3] [] []"}}},
		"full is better than not": {"3", []step{{2, vfs.Full, "1@0 [1 2 3] [] []"}, {3, vfs.Stalled, "1@0 [1 2 3] [] []"}, {1, vfs.Stalled, "2@1 [1 2 3] [] []"}}},
		"all fill up, and one recovers": {"2", []step{
			{1, vfs.Full, "2@1 [2 3] [] []"}, {2, vfs.Full, "3@2 [2 3] [] []"}, {3, vfs.Full, "3@2 [2 3] [] []"},
			{2, vfs.Full, "3@2 [2 3] [] []"}, {2, vfs.Writable, "2@3 [2 3] [] []"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := partitionWithMinimum(t, tc.minISR)
			for _, s := range tc.steps {
				w.hasDisk(s.broker, s.disk)
				w.want(s.want)
			}
		})
	}
}

func TestFormat1RecordsNoDisk(t *testing.T) {
	w := newPartition(t)
	w.hasDisk(1, vfs.Full)
	w.want("1@0 [1 2 3] [] []")
}

func TestFullLeaderHandsOverOnceAnotherIsInSync(t *testing.T) {
	w := partitionWithMinimum(t, "1")
	w.setISR(1)
	w.hasDisk(1, vfs.Full)
	w.want("1@0 [1] [] []")
	w.setISR(1, 3)
	w.want("3@1 [3] [] []")
}

func TestStalledLeaderGivesWayToAnEligibleReplica(t *testing.T) {
	w := partitionWithMinimum(t, "2")
	w.fence(3, 2)
	w.hasDisk(1, vfs.Stalled)
	w.beat(3)
	w.want("1@0 [1] [2] []")
	w.beat(2)
	w.want("2@1 [2] [1] []")
}

func TestStalledBrokerIsNotUnfencedNorWaitedFor(t *testing.T) {
	w := partitionWithMinimum(t, "1")
	w.fence(3)
	w.hasDisk(3, vfs.Stalled)
	if w.active(3) {
		t.Error("a broker that cannot follow the metadata was made active")
	}
	w.hasDisk(2, vfs.Stalled)
	w.restart(1, crashed)
	w.beat(1)
	w.holds(1, 0)
	w.want("1@2 [1] [] []")
}

func TestFullBrokerIsNeitherElectedNorPreferred(t *testing.T) {
	w := partitionWithMinimum(t, "3")
	w.hasDisk(1, vfs.Full)
	w.rebalance()
	if err := w.electPreferred(w.Partition(w.id)); !errors.Is(err, kerr.PreferredLeaderNotAvailable) {
		t.Errorf("a preferred election: %v", err)
	}
	w.fence(2)
	w.want("3@2 [1 3] [2] []")
	w.hasDisk(1, vfs.Writable)
	w.rebalance()
	w.want("1@3 [1 3] [2] []")
}

func TestNewPartitionsAvoidAFullBroker(t *testing.T) {
	w := partitionWithMinimum(t, "2")
	w.hasDisk(1, vfs.Full)
	placed, err := place(&w.Image, nil, 6, 2)
	if err != nil || slices.Contains(slices.Concat(placed...), 1) {
		t.Errorf("placed %v: %v", placed, err)
	}
	w.addPartitions(w.id.Topic, assignment{{1, 2, 3}})
	w.id.Index = 1
	w.want("3@0 [2 3] [] []")
}

func TestAnEntryStatesEachPartitionOnce(t *testing.T) {
	w := newPartition(t)
	w.fence(1, 2)
	replayed, partitions := metadata.Empty().Edit(), 0
	for _, r := range lastStates(w.records) {
		if _, ok := r.(*metadata.Partition); ok {
			partitions++
		}
		if err := replayed.Apply(r); err != nil {
			t.Fatal(err)
		}
	}
	if partitions != 1 || replayed.Partition(w.id) != w.Partition(w.id) {
		t.Errorf("%d records leave %+v, want one that leaves %+v", partitions, replayed.Partition(w.id), w.Partition(w.id))
	}
}
