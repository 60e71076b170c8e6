package metrics_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestGroupLagWithoutACommitThatIsInRange(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		const (
			lag         = `group_lag_records group="billing" topic="t"`
			members     = `group_members group="billing" topic="t"`
			uncommitted = `group_uncommitted_partitions group="billing" topic="t"`
			outOfRange  = `group_out_of_range_partitions group="billing" topic="t"`
		)
		produce(s, "t", 10)
		member := s.Client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())
		first := member.PollRecords(t.Context(), 1).Records()
		await(s, "the group has not committed", sums{lag: 10, members: 1, uncommitted: 1, outOfRange: 0})
		must.NoError(t, member.CommitRecords(t.Context(), first...))
		member.Close()
		await(s, "it commits and stops", sums{lag: 9, members: 0, uncommitted: 0, outOfRange: 0})

		var start kadm.Offsets
		start.AddOffset("t", 0, 7, -1)
		_, err := s.Admin.DeleteRecords(t.Context(), start)
		must.NoError(t, err)
		await(s, "the log's start passes its offset", sums{lag: 3, uncommitted: 0, outOfRange: 1})
	})
}

func TestACoordinatorWithoutAControllerReportsNoLag(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Controllers: 1, Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		const lag = `group_lag_records group="billing" topic="t"`
		produce(s, "t", 5)
		commit(s, "billing", 2, "t")
		await(s, "the group commits", sums{lag: 3})
		// The broker cannot tell whether others have taken over the group and the partition.
		s.InjectInto(1, fault.Cut)
		time.Sleep(time.Minute)
		if got := scrape(s).sum(lag); got != absent {
			t.Errorf("the lag is still reported as %v", got)
		}
	})
}

func TestACoordinatorThatIsCutOffReportsNoOldLag(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		const lag = `group_lag_records group="billing" topic="t"`
		produce(s, "t", 5)
		commit(s, "billing", 2, "t")
		await(s, "the group commits", sums{lag: 3})
		deposed := s.Partition("__consumer_offsets", 0).Leader
		s.InjectInto(deposed, fault.Cut)
		s.InjectInto(deposed, fault.CutClients)
		time.Sleep(time.Minute)
		commit(s, "billing", 5, "t")
		for range 20 {
			if got := scrape(s).sum(lag); got != 0 {
				t.Fatalf("the group has caught up, and its lag is %v", got)
			}
		}
	})
}
