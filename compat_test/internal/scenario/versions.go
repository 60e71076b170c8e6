package scenario

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaRanges has the versions that Kafka 4.4 serves of the APIs that scenarios use. A recording
// checks it against the running Kafka.
var kafkaRanges = map[kmsg.Key][2]int16{
	kmsg.Produce: {3, 13}, kmsg.Fetch: {4, 18}, kmsg.ListOffsets: {1, 11}, kmsg.Metadata: {0, 13},
	kmsg.OffsetForLeaderEpoch: {2, 4}, kmsg.ApiVersions: {0, 5}, kmsg.SASLHandshake: {0, 1}, kmsg.SASLAuthenticate: {0, 2},

	kmsg.CreateTopics: {2, 7}, kmsg.DeleteTopics: {1, 6}, kmsg.CreatePartitions: {0, 3}, kmsg.DeleteRecords: {0, 2},
	kmsg.DescribeTopicPartitions: {0, 0}, kmsg.DescribeCluster: {0, 2}, kmsg.DescribeQuorum: {0, 2}, kmsg.DescribeLogDirs: {1, 5},
	kmsg.ElectLeaders: {0, 2}, kmsg.AlterPartitionAssignments: {0, 1}, kmsg.ListPartitionReassignments: {0, 0},
	kmsg.UnregisterBroker: {0, 0}, kmsg.UpdateFeatures: {0, 2},
	kmsg.AddRaftVoter: {0, 1}, kmsg.RemoveRaftVoter: {0, 0}, kmsg.UnregisterController: {0, 0},

	kmsg.DescribeConfigs: {1, 4}, kmsg.AlterConfigs: {0, 2}, kmsg.IncrementalAlterConfigs: {0, 1}, kmsg.ListConfigResources: {0, 1},
	kmsg.DescribeACLs: {1, 3}, kmsg.CreateACLs: {1, 3}, kmsg.DeleteACLs: {1, 3}, kmsg.DescribeClientQuotas: {0, 1},
	kmsg.AlterClientQuotas: {0, 1}, kmsg.DescribeUserSCRAMCredentials: {0, 0}, kmsg.AlterUserSCRAMCredentials: {0, 0},
	kmsg.CreateDelegationToken: {1, 3}, kmsg.RenewDelegationToken: {1, 2}, kmsg.ExpireDelegationToken: {1, 2},
	kmsg.DescribeDelegationToken: {1, 3},

	kmsg.AlterReplicaLogDirs: {1, 2}, kmsg.GetTelemetrySubscriptions: {0, 0}, kmsg.PushTelemetry: {0, 0},

	kmsg.FindCoordinator: {0, 6}, kmsg.JoinGroup: {0, 9}, kmsg.SyncGroup: {0, 5}, kmsg.Heartbeat: {0, 4}, kmsg.LeaveGroup: {0, 5},
	kmsg.ConsumerGroupHeartbeat: {0, 1}, kmsg.ConsumerGroupDescribe: {0, 1}, kmsg.ListGroups: {0, 5}, kmsg.DescribeGroups: {0, 6},
	kmsg.DeleteGroups: {0, 3}, kmsg.OffsetCommit: {2, 10}, kmsg.OffsetFetch: {1, 10}, kmsg.OffsetDelete: {0, 0},

	kmsg.ShareGroupHeartbeat: {1, 1}, kmsg.ShareGroupDescribe: {1, 1}, kmsg.DescribeShareGroupOffsets: {0, 1},
	kmsg.AlterShareGroupOffsets: {0, 0}, kmsg.DeleteShareGroupOffsets: {0, 0},

	kmsg.ShareFetch: {1, 2}, kmsg.ShareAcknowledge: {1, 2},

	kmsg.InitializeShareGroupState: {0, 0}, kmsg.ReadShareGroupState: {0, 0}, kmsg.WriteShareGroupState: {0, 1},
	kmsg.DeleteShareGroupState: {0, 0}, kmsg.ReadShareGroupStateSummary: {0, 1},
	kmsg.StreamsGroupHeartbeat: {0, 1}, kmsg.StreamsGroupDescribe: {0, 1}, kmsg.StreamsGroupTopologyDescriptionUpdate: {0, 0},

	kmsg.InitProducerID: {0, 5}, kmsg.AddPartitionsToTxn: {0, 5}, kmsg.AddOffsetsToTxn: {0, 4}, kmsg.TxnOffsetCommit: {0, 6},
	kmsg.EndTxn: {0, 5}, kmsg.WriteTxnMarkers: {1, 2}, kmsg.DescribeProducers: {0, 0}, kmsg.DescribeTransactions: {0, 0},
	kmsg.ListTransactions: {0, 2},
}

// KafkaVersions lists the versions of an API that Kafka serves.
func KafkaVersions(key kmsg.Key) (versions []int16) {
	span, known := kafkaRanges[key]
	for v := span[0]; known && v <= span[1]; v++ {
		versions = append(versions, v)
	}
	return versions
}

// CheckVersions returns an error unless the target advertises just what Kafka is taken to serve.
func (t *Target) CheckVersions() error {
	for key, span := range kafkaRanges {
		if got := t.APIs[key]; got.MaxVersion != span[1] || got.MinVersion != span[0] && key != kmsg.Produce {
			return fmt.Errorf("it serves %s %d-%d, but versions.go says %d-%d", key.Name(), got.MinVersion, got.MaxVersion, span[0], span[1])
		}
	}
	return nil
}

func keyNamed(name string) (kmsg.Key, error) {
	for key := range kafkaRanges {
		if strings.EqualFold(key.Name(), name) {
			return key, nil
		}
	}
	return 0, fmt.Errorf("there is no API %q: use kmsg's name for it", name)
}

// byTopicID gives the version from which an API names topics by id alone.
var byTopicID = map[kmsg.Key]int16{kmsg.Produce: 13, kmsg.Fetch: 13, kmsg.OffsetCommit: 10, kmsg.OffsetFetch: 10, kmsg.TxnOffsetCommit: 6}
