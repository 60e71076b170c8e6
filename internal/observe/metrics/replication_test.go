package metrics_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
)

func TestFollowersFallBehindAndCatchUp(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 1, 3, "min.insync.replicas=2")}, func(r *rig) {
		replicas := r.replicas("t")
		leader, first, second := replicas[0], replicas[1], replicas[2]
		r.produce("t", 2)
		size := r.await("all in sync", sums{
			"partition_log_end_offset": 2, "partition_high_watermark_offset": 2, "partition_follower_lag_records": 0,
			"partition_replicas": 3, "partition_in_sync_replicas": 3, "broker_replicas": 3, "cluster_topics": 1, "cluster_partitions": 1,
			"cluster_under_replicated_partitions": 0, "cluster_below_minimum_partitions": 0, "isr_shrinks_total": 0, "isr_growths_total": 0,
		}).sum("partition_size_bytes")
		batch := size / 2

		must.NoError(r.t, first.HoldBack())
		r.produce("t", 3)
		r.await("a follower is held", sums{
			"partition_log_end_offset": 5, "partition_high_watermark_offset": 2, "partition_in_sync_replicas": 3,
			of("partition_follower_lag_records", "follower", first): 3, of("partition_follower_lag_records", "follower", second): 0,
			of("broker_follower_lag_records", "follower", first): 3, "partition_size_bytes": 5 * batch,
			of("broker_size_bytes", "broker", first): 2 * batch, of("topic_size_bytes", "broker", second): 5 * batch,
			of("broker_replication_received_bytes_total", "broker", first): 2 * batch,
		})
		r.await("it has left the ISR", sums{
			"partition_high_watermark_offset": 5, "partition_in_sync_replicas": 2, "partition_follower_lag_records": 3,
			"cluster_under_replicated_partitions": 1, "cluster_below_minimum_partitions": 0, of("isr_shrinks_total", "broker", leader): 1,
		})

		must.NoError(r.t, second.HoldBack())
		r.produce("t", 1)
		r.await("both have left", sums{
			"partition_log_end_offset": 6, "partition_high_watermark_offset": 5, "partition_in_sync_replicas": 1, "partition_follower_lag_records": 4 + 1,
			"cluster_under_replicated_partitions": 1, "cluster_below_minimum_partitions": 1, "isr_shrinks_total": 2, "isr_growths_total": 0,
		})

		must.NoError(r.t, first.Heal())
		r.await("one is back", sums{"partition_high_watermark_offset": 6, "cluster_below_minimum_partitions": 0, of("isr_growths_total", "broker", leader): 1})
		must.NoError(r.t, second.Heal())
		p := r.await("both are back", sums{
			"partition_in_sync_replicas": 3, "partition_follower_lag_records": 0, "cluster_under_replicated_partitions": 0, "isr_growths_total": 2,
			"broker_replication_received_bytes_total": 2 * 6 * batch, "leader_elections_total": 0, "partition_log_start_offset": 0,
		})
		// What was on its way to a follower when that was held is sent again.
		if sent := p.sum("broker_replication_sent_bytes_total"); batch <= 0 || sent < 2*6*batch {
			r.t.Errorf("%v bytes were sent, for two copies of six batches of %v", sent, batch)
		}

		var before kadm.Offsets
		before.AddOffset("t", 0, 4, -1)
		_, err := r.admin.DeleteRecords(r.t.Context(), before)
		must.NoError(r.t, err)
		r.await("records are deleted", sums{"partition_log_start_offset": 4})
	})
}

func TestALeaderDiesAndReturns(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 1, 3), kserve.Set("auto.leader.rebalance.enable", "false")}, func(r *rig) {
		preferred := r.replicas("t")[0]
		r.await("at first", sums{
			"node_up": 4, `cluster_brokers state="active"`: 3, "leader_elections_total": 0, "cluster_imbalanced_partitions": 0,
			of("broker_leaders", "broker", preferred): 1,
		})

		must.NoError(r.t, preferred.Kill())
		successor, err := r.Leader("t", 0)
		must.NoError(r.t, err)
		r.await("the leader is killed", sums{
			of("node_up", "node", preferred): 0, `cluster_brokers state="active"`: 2, `cluster_brokers state="fenced"`: 1,
			of("leader_elections_total", "broker", successor): 1, "unclean_leader_elections_total": 0, of("broker_leaders", "broker", successor): 1,
			of("partition_in_sync_replicas", "broker", successor): 2, "cluster_imbalanced_partitions": 1, "cluster_offline_partitions": 0,
		})

		must.NoError(r.t, preferred.Heal())
		r.await("it is back", sums{"node_up": 4, "partition_in_sync_replicas": 3, "cluster_imbalanced_partitions": 1})
		must.NoError(r.t, r.MoveLeader("t", 0, preferred))
		r.await("it leads again", sums{"leader_elections_total": 2, "cluster_imbalanced_partitions": 0, of("broker_leaders", "broker", successor): 0})
	})
}

func TestAPartitionIsOfflineUntilAnUncleanElection(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(2), kserve.Topic("t", 1, 2)}, func(r *rig) {
		replicas := r.replicas("t")
		leader, follower := replicas[0], replicas[1]
		must.NoError(r.t, follower.HoldBack())
		r.produce("t", 1)
		r.await("the leader is alone", sums{"partition_in_sync_replicas": 1, "cluster_offline_partitions": 0, "partition_offline": absent})

		must.NoError(r.t, leader.Kill())
		r.await("it is killed", sums{"cluster_offline_partitions": 1, `partition_offline topic="t" partition="0"`: 1, "partition_log_end_offset": absent})

		_, err := r.admin.ElectLeaders(r.t.Context(), kadm.ElectLiveReplica, kadm.TopicsSet{"t": {0: {}}})
		must.NoError(r.t, err)
		r.await("the follower is elected", sums{
			"cluster_offline_partitions": 0, "partition_offline": absent, "partition_log_end_offset": 0,
			"leader_elections_total": 1, of("unclean_leader_elections_total", "broker", follower): 1,
		})
	})
}

func TestTheControllerFailsOver(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(1), kserve.Controllers(3)}, func(r *rig) {
		active := func(p page) *kserve.Broker {
			return r.Controllers()[slices.IndexFunc(r.Controllers(), func(c *kserve.Broker) bool { return p.sum(of("quorum_is_leader", "node", c)) == 1 })]
		}
		before := r.await("at first", sums{"quorum_is_leader": 1, "quorum_has_leader": 4, "quorum_is_voter": 3, "cluster_topics": 0})

		must.NoError(r.t, active(before).Kill())
		r.await("the controller is killed", sums{"quorum_is_leader": 1, "quorum_has_leader": 3, "quorum_is_voter": 2})
		_, err := r.admin.CreateTopic(r.t.Context(), 1, 1, nil, "t")
		must.NoError(r.t, err)
		after := r.await("its successor has made a topic", sums{"cluster_topics": 1})
		for _, name := range []string{"quorum_term", "quorum_applied_index"} {
			if series := of(name, "node", active(after)); after.sum(series) <= before.sum(series) {
				r.t.Errorf("%s went from %v to %v", series, before.sum(series), after.sum(series))
			}
		}

		must.NoError(r.t, active(after).Kill())
		r.await("the majority is lost", sums{"quorum_is_leader": 0, "quorum_has_leader": 0, "cluster_topics": absent})
	})
}

func TestADamagedReplicaCountsAsFailed(t *testing.T) {
	dir := t.TempDir()
	r := start(t, kserve.Brokers(2), kserve.DataDir(dir), kserve.HTTP("127.0.0.1:0"), kserve.Topic("t", 1, 1))
	r.produce("t", 1)
	r.await("the log is whole", sums{"broker_failed_replicas": 0})
	only := r.replicas("t")[0]
	must.NoError(t, only.Stop())
	segments, err := filepath.Glob(filepath.Join(dir, "*", "t-0", "*.log"))
	if len(segments) != 1 {
		t.Fatalf("found the segments %v: %v", segments, err)
	}
	must.NoError(t, os.Truncate(segments[0], 1))
	must.NoError(t, only.Restart())
	r.await("the log is cut short", sums{"broker_failed_replicas": 1, of("broker_failed_replicas", "broker", only): 1})
	r.await("its size is unknown", sums{of("broker_size_bytes", "broker", only): absent, "topic_size_bytes": absent})
}
