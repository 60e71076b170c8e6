package metrics_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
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
		check(r.t, member.CommitRecords(r.t.Context(), first...))
		member.Close()
		r.await("it commits and stops", sums{lag: 9, uncommitted: 0, outOfRange: 0})

		var start kadm.Offsets
		start.AddOffset("t", 0, 7, -1)
		_, err := r.admin.DeleteRecords(r.t.Context(), start)
		check(r.t, err)
		r.await("the log's start passes its offset", sums{lag: 3, uncommitted: 0, outOfRange: 1})
	})
}
