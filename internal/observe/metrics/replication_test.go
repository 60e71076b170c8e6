package metrics_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestFollowersFallBehindAndCatchUp(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"min.insync.replicas=2"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		replicas := s.Partition("t", 0).Replicas
		leader, first, second := replicas[0], replicas[1], replicas[2]
		produce(s, "t", 2)
		size := await(s, "all in sync", sums{
			"partition_log_end_offset": 2, "partition_high_watermark_offset": 2, "partition_follower_lag_records": 0,
			"partition_replicas": 3, "partition_in_sync_replicas": 3, "broker_replicas": 3, "cluster_topics": 1, "cluster_partitions": 1,
			"cluster_delegation_tokens":           0,
			"cluster_under_replicated_partitions": 0, "cluster_below_minimum_partitions": 0, "isr_shrinks_total": 0, "isr_growths_total": 0,
		}).sum("partition_size_bytes")
		batch := size / 2

		firstHeld := s.InjectInto(first, fault.Hold)
		produce(s, "t", 3)
		await(s, "a follower is held", sums{
			"partition_log_end_offset": 5, "partition_high_watermark_offset": 2, "partition_in_sync_replicas": 3,
			of("partition_follower_lag_records", "follower", first): 3, of("partition_follower_lag_records", "follower", second): 0,
			of("broker_follower_lag_records", "follower", first): 3, "partition_size_bytes": 5 * batch,
			of("broker_size_bytes", "broker", first): 2 * batch, of("topic_size_bytes", "broker", second): 5 * batch,
			of("broker_replication_received_bytes_total", "broker", first): 2 * batch,
		})
		await(s, "it has left the ISR", sums{
			"partition_high_watermark_offset": 5, "partition_in_sync_replicas": 2, "partition_follower_lag_records": 3,
			"cluster_under_replicated_partitions": 1, "cluster_below_minimum_partitions": 0, of("isr_shrinks_total", "broker", leader): 1,
		})

		secondHeld := s.InjectInto(second, fault.Hold)
		produce(s, "t", 1)
		await(s, "both have left", sums{
			"partition_log_end_offset": 6, "partition_high_watermark_offset": 5, "partition_in_sync_replicas": 1, "partition_follower_lag_records": 4 + 1,
			"cluster_under_replicated_partitions": 1, "cluster_below_minimum_partitions": 1, "isr_shrinks_total": 2, "isr_growths_total": 0,
		})

		heal(s, firstHeld)
		await(s, "one is back", sums{"partition_high_watermark_offset": 6, "cluster_below_minimum_partitions": 0, of("isr_growths_total", "broker", leader): 1})
		heal(s, secondHeld)
		p := await(s, "both are back", sums{
			"partition_in_sync_replicas": 3, "partition_follower_lag_records": 0, "cluster_under_replicated_partitions": 0, "isr_growths_total": 2,
			"broker_replication_received_bytes_total": 2 * 6 * batch, "leader_elections_total": 0, "partition_log_start_offset": 0,
		})
		// What was on its way to a follower when that was held is sent again.
		if sent := p.sum("broker_replication_sent_bytes_total"); batch <= 0 || sent < 2*6*batch {
			t.Errorf("%v bytes were sent, for two copies of six batches of %v", sent, batch)
		}

		var before kadm.Offsets
		before.AddOffset("t", 0, 4, -1)
		_, err := s.Admin.DeleteRecords(t.Context(), before)
		must.NoError(t, err)
		await(s, "records are deleted", sums{"partition_log_start_offset": 4})
	})
}

func TestALeaderDiesAndReturns(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"auto.leader.rebalance.enable=false"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		preferred := s.Partition("t", 0).Replicas[0]
		await(s, "at first", sums{
			"node_up": 4, `cluster_brokers state="active"`: 3, "leader_elections_total": 0, "cluster_imbalanced_partitions": 0,
			of("broker_leaders", "broker", preferred): 1,
		})

		killed := s.InjectInto(preferred, fault.Kill)
		s.Await("topics/t/partitions", `"leader_epoch":1`)
		successor := s.Partition("t", 0).Leader
		await(s, "the leader is killed", sums{
			of("node_up", "node", preferred): 0, `cluster_brokers state="active"`: 2, `cluster_brokers state="fenced"`: 1,
			of("leader_elections_total", "broker", successor): 1, "unclean_leader_elections_total": 0, of("broker_leaders", "broker", successor): 1,
			of("partition_in_sync_replicas", "broker", successor): 2, "cluster_imbalanced_partitions": 1, "cluster_offline_partitions": 0,
		})

		heal(s, killed)
		await(s, "it is back", sums{"node_up": 4, "partition_in_sync_replicas": 3, "cluster_imbalanced_partitions": 1})
		must.NoError(t, s.Fleet.MoveLeader(t.Context(), "t", 0, preferred))
		await(s, "it leads again", sums{"leader_elections_total": 2, "cluster_imbalanced_partitions": 0, of("broker_leaders", "broker", successor): 0})
	})
}

func TestAPartitionIsOfflineUntilAnUncleanElection(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 2, Topics: []string{"t:1:2"}}, func(t *testing.T, s *sim.Server) {
		replicas := s.Partition("t", 0).Replicas
		leader, follower := replicas[0], replicas[1]
		s.InjectInto(follower, fault.Hold)
		produce(s, "t", 1)
		await(s, "the leader is alone", sums{"partition_in_sync_replicas": 1, "cluster_offline_partitions": 0, "partition_offline": absent})

		s.InjectInto(leader, fault.Kill)
		await(s, "it is killed", sums{"cluster_offline_partitions": 1, `partition_offline topic="t" partition="0"`: 1, "partition_log_end_offset": absent})

		_, err := s.Admin.ElectLeaders(t.Context(), kadm.ElectLiveReplica, kadm.TopicsSet{"t": {0: {}}})
		must.NoError(t, err)
		await(s, "the follower is elected", sums{
			"cluster_offline_partitions": 0, "partition_offline": absent, "partition_log_end_offset": 0,
			"leader_elections_total": 1, of("unclean_leader_elections_total", "broker", follower): 1,
		})
	})
}

func TestTheControllerFailsOver(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 1, Controllers: 3}, func(t *testing.T, s *sim.Server) {
		active := func(p page) ids.Node {
			voters := s.Fleet.Voters()
			return voters[slices.IndexFunc(voters, func(c ids.Node) bool { return p.sum(of("quorum_is_leader", "node", c)) == 1 })]
		}
		before := await(s, "at first", sums{"quorum_is_leader": 1, "quorum_has_leader": 4, "quorum_is_voter": 3, "cluster_topics": 0})

		s.InjectInto(active(before), fault.Kill)
		await(s, "the controller is killed", sums{"quorum_is_leader": 1, "quorum_has_leader": 3, "quorum_is_voter": 2})
		_, err := s.Admin.CreateTopic(t.Context(), 1, 1, nil, "t")
		must.NoError(t, err)
		after := await(s, "its successor has made a topic", sums{"cluster_topics": 1})
		for _, name := range []string{"quorum_term", "quorum_applied_index"} {
			if series := of(name, "node", active(after)); after.sum(series) <= before.sum(series) {
				t.Errorf("%s went from %v to %v", series, before.sum(series), after.sum(series))
			}
		}

		s.InjectInto(active(after), fault.Kill)
		await(s, "the majority is lost", sums{"quorum_is_leader": 0, "quorum_has_leader": 0, "cluster_topics": absent})
	})
}

func TestADamagedReplicaCountsAsFailed(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 2, Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		produce(s, "t", 1)
		await(s, "the log is whole", sums{"broker_failed_replicas": 0})
		only := s.Partition("t", 0).Replicas[0]
		s.InjectInto(only, fault.Stop)
		segment := filepath.Join(sim.DataDir, datadir.BrokerDir(only), "t-0", "00000000000000000000.log")
		whole, err := vfs.ReadFile(s.Disk, segment)
		must.NoError(t, err)
		must.NoError(t, vfs.WriteAtomic(s.Disk, segment, whole[:1]))
		must.NoError(t, s.Fleet.Restart(t.Context(), only))
		await(s, "the log is cut short", sums{"broker_failed_replicas": 1, of("broker_failed_replicas", "broker", only): 1})
		await(s, "its size is unknown", sums{of("broker_size_bytes", "broker", only): absent, "topic_size_bytes": absent})
	})
}
