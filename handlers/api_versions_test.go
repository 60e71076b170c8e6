package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAPIVersionsTable(t *testing.T) {
	want := map[string][2]int16{
		"Produce": {0, 13}, "Fetch": {4, 18}, "ListOffsets": {1, 11}, "Metadata": {0, 13},
		"ApiVersions": {0, 5}, "CreateTopics": {0, 7}, "DeleteTopics": {0, 6}, "InitProducerID": {0, 5},
		"OffsetForLeaderEpoch": {2, 4}, "DescribeConfigs": {0, 4}, "CreatePartitions": {0, 3}, "DescribeCluster": {0, 2},
		"ElectLeaders": {0, 2}, "AlterPartitionAssignments": {0, 1}, "ListPartitionReassignments": {0, 0},
		"IncrementalAlterConfigs": {0, 1}, "UnregisterBroker": {0, 0}, "DescribeQuorum": {0, 2}, "DeleteRecords": {0, 2},
		"DescribeLogDirs": {1, 5}, "AlterReplicaLogDirs": {1, 2},
		"AddRaftVoter": {0, 1}, "RemoveRaftVoter": {0, 0}, "UnregisterController": {0, 0},
		"FindCoordinator": {0, 6}, "JoinGroup": {0, 9}, "SyncGroup": {0, 5}, "Heartbeat": {0, 4},
		"LeaveGroup": {0, 5}, "OffsetCommit": {1, 10}, "OffsetFetch": {1, 10}, "OffsetDelete": {0, 0},
		"ListGroups": {0, 5}, "DescribeGroups": {0, 6}, "DeleteGroups": {0, 3}, "ConsumerGroupHeartbeat": {0, 1},
		"ConsumerGroupDescribe": {0, 1}, "AddPartitionsToTxn": {0, 5}, "AddOffsetsToTxn": {0, 4}, "TxnOffsetCommit": {0, 6},
		"EndTxn": {0, 5}, "WriteTxnMarkers": {1, 2}, "DescribeProducers": {0, 0}, "DescribeTransactions": {0, 0},
		"ListTransactions": {0, 2}, "SASLHandshake": {0, 1}, "SASLAuthenticate": {0, 2},
		"ShareFetch": {1, 2}, "ShareAcknowledge": {1, 2},
		"InitializeShareGroupState": {0, 0}, "ReadShareGroupState": {0, 0}, "WriteShareGroupState": {0, 1},
		"DeleteShareGroupState": {0, 0}, "ReadShareGroupStateSummary": {0, 1},
		"ShareGroupHeartbeat": {1, 1}, "ShareGroupDescribe": {1, 1}, "DescribeShareGroupOffsets": {0, 1},
		"AlterShareGroupOffsets": {0, 0}, "DeleteShareGroupOffsets": {0, 0},
		"DescribeACLs": {1, 3}, "CreateACLs": {1, 3}, "DeleteACLs": {1, 3},
		"CreateDelegationToken": {1, 3}, "RenewDelegationToken": {1, 2}, "ExpireDelegationToken": {1, 2}, "DescribeDelegationToken": {1, 3},
		"StreamsGroupHeartbeat": {0, 1}, "StreamsGroupDescribe": {0, 1}, "StreamsGroupTopologyDescriptionUpdate": {0, 0},
		"DescribeClientQuotas": {0, 1}, "AlterClientQuotas": {0, 1},
		"DescribeUserSCRAMCredentials": {0, 0}, "AlterUserSCRAMCredentials": {0, 0},
		"AlterConfigs": {0, 2}, "ListConfigResources": {0, 1}, "DescribeTopicPartitions": {0, 0}, "UpdateFeatures": {0, 2},
	}
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.ApiVersions, func(v int16) {
			resp := sim.Ask[*kmsg.ApiVersionsResponse](c.Node(1), &kmsg.ApiVersionsRequest{
				Version: v, ClientSoftwareName: "my-client", ClientSoftwareVersion: "1.0", NodeID: -1,
			})
			got := map[string][2]int16{}
			for _, api := range resp.ApiKeys {
				got[kmsg.NameForKey(api.ApiKey)] = [2]int16{api.MinVersion, api.MaxVersion}
			}
			equal(t, at(v, "the table"), got, want)
		})
	})
}

func TestAPIVersionsChecksWhatTheClientSays(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		ours := metadataOf(c.Node(1), 13).ClusterID
		for name, tc := range map[string]struct {
			software string
			cluster  *string
			node     int32
			want     *kerr.Error
		}{
			"this broker":           {"a", ours, 1, nil},
			"another broker":        {"a", ours, 2, kerr.RebootstrapRequired},
			"another cluster":       {"a", new("other"), 1, kerr.RebootstrapRequired},
			"a cluster alone":       {"a", ours, -1, kerr.InvalidRequest},
			"a broker alone":        {"a", nil, 1, kerr.InvalidRequest},
			"no software name":      {"", nil, -1, kerr.InvalidRequest},
			"a space in the name":   {"a b", nil, -1, kerr.InvalidRequest},
			"a dash after the name": {"a-", nil, -1, kerr.InvalidRequest},
		} {
			wantCode(t, name, sim.Ask[*kmsg.ApiVersionsResponse](c.Node(1), &kmsg.ApiVersionsRequest{
				Version: 5, ClientSoftwareName: tc.software, ClientSoftwareVersion: "1", ClusterID: tc.cluster, NodeID: tc.node,
			}).ErrorCode, tc.want)
		}
	})
}

func TestAPIVersionsAnnouncesFeatures(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		for v := int16(3); v <= 5; v++ {
			resp := sim.Ask[*kmsg.ApiVersionsResponse](c.Node(1), &kmsg.ApiVersionsRequest{Version: v, ClientSoftwareName: "a", ClientSoftwareVersion: "1", NodeID: -1})
			supported, finalized := map[string][2]int16{}, map[string][2]int16{}
			for _, f := range resp.SupportedFeatures {
				supported[f.Name] = [2]int16{f.MinVersion, f.MaxVersion}
			}
			for _, f := range resp.FinalizedFeatures {
				finalized[f.Name] = [2]int16{f.MinVersionLevel, f.MaxVersionLevel}
			}
			equal(t, at(v, "supported"), supported, since(v, 4, map[string][2]int16{
				"eligible.leader.replicas.version": {0, 1}, "group.version": {0, 1}, "metadata.version": {7, 33}, "transaction.version": {0, 2},
				"share.version": {0, 2}, "streams.version": {0, 1}, "kraft.version": {0, 1},
			}, map[string][2]int16{"metadata.version": {7, 33}}))
			equal(t, at(v, "finalized"), finalized, map[string][2]int16{
				"eligible.leader.replicas.version": {1, 1}, "group.version": {1, 1}, "metadata.version": {33, 33}, "transaction.version": {2, 2},
				"share.version": {2, 2}, "streams.version": {1, 1},
			})
			equal(t, at(v, "their epoch is known"), resp.FinalizedFeaturesEpoch > 0, true)
		}
	})
}
