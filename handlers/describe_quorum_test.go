package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func quorumRequest(version int16, name string, partitions ...int32) *kmsg.DescribeQuorumRequest {
	asked := kmsg.DescribeQuorumRequestTopic{Topic: name}
	for _, p := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: p})
	}
	return &kmsg.DescribeQuorumRequest{Version: version, Topics: []kmsg.DescribeQuorumRequestTopic{asked}}
}

func quorumOf(m *sim.Machine, version int16) kmsg.DescribeQuorumResponseTopicPartition {
	return sim.Ask[*kmsg.DescribeQuorumResponse](m, quorumRequest(version, "__cluster_metadata", 0)).Topics[0].Partitions[0]
}

func memberIDs(members []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) (ids []int32) {
	for _, m := range members {
		ids = append(ids, m.ReplicaID)
	}
	return ids
}

func TestDescribeQuorumAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.Node(3).Kill()
		time.Sleep(time.Minute)
		eachVersion(m, kmsg.DescribeQuorum, func(v int16) {
			q := quorumOf(m, v)
			wantCode(t, at(v, "the quorum"), q.ErrorCode, nil)
			equal(t, at(v, "the leader"), q.LeaderID, 101)
			equal(t, at(v, "voters"), memberIDs(q.CurrentVoters), []int32{101})
			equal(t, at(v, "observers"), memberIDs(q.Observers), []int32{1, 2, 3})
			leader, live, dead := q.CurrentVoters[0], q.Observers[0], q.Observers[2]
			equal(t, at(v, "log ends"), []int64{leader.LogEndOffset, live.LogEndOffset}, []int64{q.HighWatermark, q.HighWatermark})
			equal(t, at(v, "the dead broker lags"), dead.LogEndOffset < q.HighWatermark, true)
			equal(t, at(v, "when the leader was caught up"), leader.LastCaughtUpTimestamp, since(v, 1, time.Now().UnixMilli(), -1))
			equal(t, at(v, "the dead broker is silent"), live.LastFetchTimestamp-dead.LastFetchTimestamp > 50_000, v >= 1)
			equal(t, at(v, "a directory id"), live.ReplicaDirectoryID != [16]byte{}, v >= 2)
			equal(t, at(v, "addresses"), sim.Ask[*kmsg.DescribeQuorumResponse](m, quorumRequest(v, "__cluster_metadata", 0)).Nodes,
				since(v, 2, []kmsg.DescribeQuorumResponseNode{
					{NodeID: 101, Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: "CONTROLLER", Host: "n101", Port: 9093}}},
				}, nil))

			for name, req := range map[string]*kmsg.DescribeQuorumRequest{
				"another topic":     quorumRequest(v, "t", 0),
				"another partition": quorumRequest(v, "__cluster_metadata", 1),
				"two partitions":    quorumRequest(v, "__cluster_metadata", 0, 0),
			} {
				wantCode(t, at(v, name), sim.Ask[*kmsg.DescribeQuorumResponse](m, req).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
			}
		})
	})
}
