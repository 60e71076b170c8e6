package share

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestAReadFencesEarlierLeadersAcrossAFailover(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantError(f.write(f.a, 0, 2, StateBatch{4, 5, Acknowledged, 1}), nil)
		f.wantState(f.a, 3, 2, StateBatch{4, 5, Acknowledged, 1})
		f.wantError(f.write(f.a, 2, 9), kerr.FencedLeaderEpoch)
		_, err := f.c.Read(f.t.Context(), f.a, 2)
		f.wantError(err, kerr.FencedLeaderEpoch)
		f.wantError(f.write(f.a, 3, 6), nil)
		f.wantState(f.a, 3, 6)
	})
}

func TestTheFenceOutlastsAnInitializationAndPruning(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantState(f.a, 3, 0)
		f.wantError(f.initialize(f.a, 1, 7), nil)
		f.wantState(f.a, 3, 7)
		time.Sleep(time.Hour)
		f.wantLog("SS")
		f.Failover(stateTopic)
		f.wantError(f.write(f.a, 2, 9), kerr.FencedLeaderEpoch)
	})
}

func TestAWriteMustHaveTheStoredStateEpoch(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantError(f.initialize(f.a, 2, 7), nil)
		f.wantError(f.write(f.a, 0, 9), kerr.FencedStateEpoch)
		f.wantError(f.initialize(f.a, 1, 0), kerr.FencedStateEpoch)
		f.wantState(f.a, 0, 7)

		// The group is deleted, and another takes its name.
		f.wantError(f.c.Delete(f.t.Context(), f.a), nil)
		f.wantError(f.initialize(f.a, 0, 0), nil)
		f.wantError(f.write(f.a, 0, 9), kerr.FencedStateEpoch)
		f.wantState(f.a, 0, 0)
	})
}

func TestRequestsThatArriveLateUndoNothing(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantError(f.write(f.a, 0, 5, StateBatch{7, 8, Acknowledged, 2}), nil)
		f.wantError(f.write(f.a, 0, 1, StateBatch{1, 8, Available, 1}), nil)
		f.wantError(f.initialize(f.a, 1, NoOffset), nil)
		f.wantState(f.a, 0, 5, StateBatch{5, 6, Available, 1}, StateBatch{7, 8, Acknowledged, 2})
	})
}

func TestAWriteIsAnsweredOnlyOnceItIsCommitted(t *testing.T) {
	test(t, func(f *fixture) {
		f.HoldCommits(stateTopic)
		began := time.Now()
		f.wantError(f.write(f.a, 0, 5), kerr.CoordinatorNotAvailable)
		if waited := time.Since(began); waited != 700*time.Millisecond {
			t.Errorf("the write waited %v", waited)
		}
	}, "share.coordinator.write.timeout.ms=700")
}

func TestBadRequestsChangeNothing(t *testing.T) {
	test(t, func(f *fixture) {
		for _, b := range []StateBatch{{-1, 3, Archived, 1}, {4, 3, Archived, 1}, {3, 3, 5, 1}, {3, 3, -1, 1}} {
			f.wantError(f.write(f.a, 0, 0, b), kerr.InvalidRequest)
		}
		f.wantError(f.initialize(Key{strings.Repeat("g", maxGroupBytes+1), f.a.Partition}, 1, 0), kerr.InvalidRequest)
		f.wantLog("SS")
	})
}

func TestTheLargestStateFitsItsRecord(t *testing.T) {
	test(t, func(f *fixture) {
		key, batches := Key{strings.Repeat("g", maxGroupBytes), f.a.Partition}, make([]StateBatch, maxBatches)
		for i := range batches {
			batches[i] = StateBatch{record.Offset(2 * i), record.Offset(2 * i), Acknowledged, 1}
		}
		f.wantError(f.initialize(key, 1, 0), nil)
		f.wantError(f.write(key, 0, 0, batches...), nil)
		f.wantError(f.write(key, 0, 0, StateBatch{1, 1, Archived, 1}), kerr.PolicyViolation)
		f.wantError(f.write(key, 0, 1, StateBatch{1, 1, Archived, 1}), nil)
		time.Sleep(time.Hour)
		f.wantLog("SSS")
	})
}

func TestAFullShardTakesOnlyWhatDoesNotGrowIt(t *testing.T) {
	test(t, func(f *fixture) {
		f.wantError(f.write(f.a, 0, 0, StateBatch{4, 5, Acknowledged, 1}), nil)
		other := f.newKey("c")
		f.peek(func(s *shard) { s.bytes += maxShardBytes })
		f.wantError(f.initialize(other, 1, 0), kerr.PolicyViolation)
		f.wantError(f.write(f.a, 0, 0, StateBatch{8, 8, Acknowledged, 1}), kerr.PolicyViolation)
		f.wantError(f.write(f.a, 0, 0, StateBatch{6, 6, Acknowledged, 1}), nil)
		f.wantError(f.c.Delete(f.t.Context(), f.a), nil)
		f.Apply(&metadata.TopicRemoved{ID: f.b.Partition.Topic})
		f.peek(func(s *shard) {
			if s.bytes != maxShardBytes {
				t.Errorf("%d bytes are still counted", s.bytes-maxShardBytes)
			}
		})
	})
}
