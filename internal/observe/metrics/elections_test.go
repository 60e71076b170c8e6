package metrics_test

import (
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestKillingAllBrokersBringsNoUncleanElection(t *testing.T) {
	for _, minimum := range []string{"1", "2"} {
		layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:12:3"}, Settings: []string{"min.insync.replicas=" + minimum}}
		sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
			produce(s, "t", 3)
			commit(s, "billing", 1, "t")
			for _, b := range []ids.Node{1, 2, 3} {
				s.InjectInto(b, fault.Kill)
			}
			await(s, "all are killed", sums{"cluster_offline_partitions": 13, "unclean_leader_elections_total": absent})
			must.NoError(t, s.Fleet.HealAll(t.Context()))
			p := await(s, "all are back", sums{
				"cluster_offline_partitions": 0, "cluster_under_replicated_partitions": 0, "unclean_leader_elections_total": 0,
				`partition_high_watermark_offset topic="t"`: 3,
			})
			if elections := p.sum("leader_elections_total"); elections < 13 {
				t.Errorf("%v elections are counted", elections)
			}
		})
	}
}

func TestAResetBringsNoUncleanElection(t *testing.T) {
	for _, killed := range []int{0, 1, 3} {
		sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:3", "lone:3:1"}}, func(t *testing.T, s *sim.Server) {
			produce(s, "t", 3)
			produce(s, "lone", 3)
			for _, b := range []ids.Node{1, 2, 3}[:killed] {
				s.InjectInto(b, fault.Kill)
			}
			must.NoError(t, s.Fleet.Reset(t.Context()))
			await(s, "the cluster is reset", sums{"cluster_offline_partitions": 0, "unclean_leader_elections_total": 0})
		})
	}
}

func TestBrokerThatIsCutOffReportsNothingThatMayBeStale(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"auto.leader.rebalance.enable=false"}}
	sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
		deposed := s.Partition("t", 0).Replicas[0]
		produce(s, "t", 2)
		await(s, "all are in sync", sums{"partition_high_watermark_offset": 2})
		cut := s.InjectInto(deposed, fault.Cut)
		want := sums{
			"partition_in_sync_replicas": 2, "broker_leaders": 1, of("broker_replicas", "broker", deposed): 1,
			of("node_up", "node", deposed): 1, of("quorum_has_leader", "node", deposed): 0,
			// The new leader has never heard how much it has.
			of("partition_follower_lag_records", "follower", deposed): absent,
			of("broker_follower_lag_records", "follower", deposed):    absent,
			// An alert on a counter's increase needs the value from before, however long the outage.
			of("unclean_leader_elections_total", "broker", deposed): 0,
		}
		for _, name := range []string{
			"broker_leaders", "partition_high_watermark_offset", "broker_follower_lag_records", "transactions_open", "tier_backlog_bytes",
		} {
			want[of(name, "broker", deposed)] = absent
		}
		await(s, "it is cut off", want)

		heal(s, cut)
		await(s, "it is back", sums{"partition_in_sync_replicas": 3, of("broker_leaders", "broker", deposed): 0, "quorum_has_leader": 4})
	})
}

func TestBrokerThatHasNotRegisteredReportsNoZeros(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 2, Topics: []string{"t:1:2"}}, func(t *testing.T, s *sim.Server) {
		const b = 1
		killed := s.InjectInto(b, fault.Kill)
		s.InjectInto(s.Fleet.Voters()[0], fault.Kill)
		heal(s, killed)
		want := sums{of("node_up", "node", b): 1, of("unclean_leader_elections_total", "broker", b): 0}
		for _, name := range []string{
			"broker_replicas", "broker_failed_replicas", "broker_size_bytes", "broker_leaders", "tier_failing_replicas",
		} {
			want[of(name, "broker", b)] = absent
		}
		await(s, "it waits for the controller", want)

		for _, b := range []ids.Node{1, 2} {
			s.InjectInto(b, fault.Kill)
		}
		if families := scrape(s).families(); len(families) != 1 || families["kserve_node_up"] == "" {
			t.Errorf("with every node down, there are %v", families)
		}
	})
}
