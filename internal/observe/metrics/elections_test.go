package metrics_test

import (
	"testing"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
)

func TestKillingAllBrokersBringsNoUncleanElection(t *testing.T) {
	for _, minimum := range []string{"1", "2"} {
		run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 12, 3), kserve.Set("min.insync.replicas", minimum)}, func(r *rig) {
			r.produce("t", 3)
			r.commit("billing", 1, "t")
			for _, b := range r.Brokers() {
				must.NoError(r.t, b.Kill())
			}
			r.await("all are killed", sums{"cluster_offline_partitions": 13, "unclean_leader_elections_total": absent})
			must.NoError(r.t, r.HealAll())
			p := r.await("all are back", sums{
				"cluster_offline_partitions": 0, "cluster_under_replicated_partitions": 0, "unclean_leader_elections_total": 0,
				`partition_high_watermark_offset topic="t"`: 3,
			})
			if elections := p.sum("leader_elections_total"); elections < 13 {
				r.t.Errorf("%v elections are counted", elections)
			}
		})
	}
}

func TestAResetBringsNoUncleanElection(t *testing.T) {
	for _, killed := range []int{0, 1, 3} {
		run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 3, 3), kserve.Topic("lone", 3, 1)}, func(r *rig) {
			r.produce("t", 3)
			r.produce("lone", 3)
			for _, b := range r.Brokers()[:killed] {
				must.NoError(r.t, b.Kill())
			}
			must.NoError(r.t, r.Reset())
			r.await("the cluster is reset", sums{"cluster_offline_partitions": 0, "unclean_leader_elections_total": 0})
		})
	}
}

func TestBrokerThatIsCutOffReportsNothingThatMayBeStale(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 1, 3), kserve.Set("auto.leader.rebalance.enable", "false")}, func(r *rig) {
		replicas := r.replicas("t")
		deposed := replicas[0]
		r.produce("t", 2)
		r.await("all are in sync", sums{"partition_high_watermark_offset": 2})
		must.NoError(r.t, deposed.CutFrom(append(r.Controllers(), replicas[1:]...)...))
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
		r.await("it is cut off", want)

		must.NoError(r.t, deposed.Heal())
		r.await("it is back", sums{"partition_in_sync_replicas": 3, of("broker_leaders", "broker", deposed): 0, "quorum_has_leader": 4})
	})
}

func TestBrokerThatHasNotRegisteredReportsNoZeros(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(2), kserve.Topic("t", 1, 2)}, func(r *rig) {
		b := r.Brokers()[0]
		must.NoError(r.t, b.Kill())
		must.NoError(r.t, r.Controllers()[0].Kill())
		must.NoError(r.t, b.Heal())
		want := sums{of("node_up", "node", b): 1, of("unclean_leader_elections_total", "broker", b): 0}
		for _, name := range []string{
			"broker_replicas", "broker_failed_replicas", "broker_size_bytes", "broker_leaders", "tier_failing_replicas",
		} {
			want[of(name, "broker", b)] = absent
		}
		r.await("it waits for the controller", want)

		for _, b := range r.Brokers() {
			must.NoError(r.t, b.Kill())
		}
		if families := r.scrape().families(); len(families) != 1 || families["kserve_node_up"] == "" {
			r.t.Errorf("with every node down, there are %v", families)
		}
	})
}
