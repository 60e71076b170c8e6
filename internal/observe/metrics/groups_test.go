package metrics_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
)

func TestGroupLagWithoutACommitThatIsInRange(t *testing.T) {
	run(t, []kserve.Option{kserve.Topic("t", 1, 1)}, func(r *rig) {
		const (
			lag         = `group_lag_records group="billing" topic="t"`
			uncommitted = `group_uncommitted_partitions group="billing" topic="t"`
			outOfRange  = `group_out_of_range_partitions group="billing" topic="t"`
		)
		r.produce("t", 10)
		member := r.client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())
		first := member.PollRecords(r.t.Context(), 1).Records()
		r.await("the group has not committed", sums{lag: 10, uncommitted: 1, outOfRange: 0})
		must.NoError(r.t, member.CommitRecords(r.t.Context(), first...))
		member.Close()
		r.await("it commits and stops", sums{lag: 9, uncommitted: 0, outOfRange: 0})

		var start kadm.Offsets
		start.AddOffset("t", 0, 7, -1)
		_, err := r.admin.DeleteRecords(r.t.Context(), start)
		must.NoError(r.t, err)
		r.await("the log's start passes its offset", sums{lag: 3, uncommitted: 0, outOfRange: 1})
	})
}

func TestACoordinatorWithoutAControllerReportsNoLag(t *testing.T) {
	run(t, []kserve.Option{kserve.Controllers(1), kserve.Topic("t", 1, 1)}, func(r *rig) {
		const lag = `group_lag_records group="billing" topic="t"`
		r.produce("t", 5)
		r.commit("billing", 2, "t")
		r.await("the group commits", sums{lag: 3})
		// The broker cannot tell whether others have taken over the group and the partition.
		must.NoError(r.t, r.Broker(1).CutFrom(r.Controllers()...))
		time.Sleep(time.Minute)
		if got := r.scrape().sum(lag); got != absent {
			r.t.Errorf("the lag is still reported as %v", got)
		}
	})
}

func TestACoordinatorThatIsCutOffReportsNoOldLag(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 1, 3)}, func(r *rig) {
		const lag = `group_lag_records group="billing" topic="t"`
		r.produce("t", 5)
		r.commit("billing", 2, "t")
		r.await("the group commits", sums{lag: 3})
		deposed, err := r.Leader("__consumer_offsets", 0)
		must.NoError(r.t, err)
		nodes := slices.Concat(r.Brokers(), r.Controllers())
		others := slices.DeleteFunc(nodes, func(b *kserve.Broker) bool { return b.ID() == deposed.ID() })
		must.NoError(r.t, deposed.CutFrom(others...))
		must.NoError(r.t, deposed.CutFromClients())
		time.Sleep(time.Minute)
		r.commit("billing", 5, "t")
		for range 20 {
			if got := r.scrape().sum(lag); got != 0 {
				r.t.Fatalf("the group has caught up, and its lag is %v", got)
			}
		}
	})
}
