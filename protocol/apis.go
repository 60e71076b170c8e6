package protocol

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// API holds the facts about one of Kafka's APIs. The zero value of a field suits most APIs, except for the first three.
type API struct {
	// MinVersion and MaxVersion are the oldest and the newest version that is served.
	MinVersion, MaxVersion int16
	// MaxFrame is the size in bytes above which a request closes its connection.
	MaxFrame int
	// AdvertiseVersionZero makes ApiVersions report 0 as the oldest version, although that version is not served.
	// Kafka does this for Produce, because librdkafka before 2.11.1 does not compress otherwise.
	AdvertiseVersionZero bool

	// MaxTopLevel is how many topics, groups or other top-level entries a request may name. Zero means defaultMaxTopLevel.
	MaxTopLevel int
	// ExtraEntryBytes is the memory that each entry of a request takes beyond the usual estimate.
	ExtraEntryBytes int
	// ExtraTopLevelBytes is the same for each top-level entry. It is charged only on a broker that has a memory limit.
	ExtraTopLevelBytes int

	// MayPark says that a request may wait until other clients or brokers act. Such requests have a memory budget of
	// their own, and are charged to it only until they begin to wait.
	MayPark bool
	// Bootstraps says that clients send the request to any broker, including the one that they were configured with.
	Bootstraps bool
	// Listing says that a small request may get a response that grows with the cluster's state, so the server reserves
	// memory for the response before the handler runs. A forwarded API must not set it: while its request waited for a
	// controller, that memory would be kept from Metadata.
	Listing bool
	// Forwarded says that the handler passes the request on to the controller, which decides it.
	Forwarded bool

	// placeError says where [Table.Refuse] puts an error. If it is nil, the error goes in each entry.
	placeError func(version int16, e ResponseError) errorPlace
}

// Table holds the APIs that a broker serves.
type Table map[kmsg.Key]API

// These are the frame limits. Each API gets what its largest legitimate request needs and no more.
const (
	// fixedFrame suits requests without lists: it has room for a few strings of the greatest length.
	fixedFrame = 128 << 10
	// loginFrame suits the largest tokens in use. It bounds every frame before a login.
	loginFrame = 64 << 10
	// listFrame suits requests that name up to 100,000 topics or partitions, at 40 bytes each.
	listFrame = 4 << 20
	// fetchFrame suits 100,000 partitions, each in a topic of its own and with every tagged field.
	fetchFrame = 8 << 20
	// recordsFrame leaves the limit to ServerOptions.MaxFrameBytes.
	recordsFrame = math.MaxInt32
)

const (
	// defaultMaxTopLevel is low because the response may take a kilobyte for each top-level entry.
	defaultMaxTopLevel = 25_000
	// maxTopics replaces it for the requests that name all of a client's topics.
	maxTopics = 100_000

	// fetchedPartitionBytes pays for a partition's place in a fetch session, and for its region.
	fetchedPartitionBytes = 704
	// createdTopicBytes pays for a new topic's settings, all of which are in the response.
	createdTopicBytes = 8 << 10
)

// APIs returns a new table of every API that this release serves. The rows are in the order of their keys.
func APIs() Table {
	return Table{
		kmsg.Produce: {
			MinVersion: 3, MaxVersion: 13, MaxFrame: recordsFrame,
			MaxTopLevel: maxTopics, AdvertiseVersionZero: true, MayPark: true,
		},
		kmsg.Fetch: {
			MinVersion: 4, MaxVersion: 18, MaxFrame: fetchFrame,
			MaxTopLevel: maxTopics, ExtraEntryBytes: fetchedPartitionBytes, MayPark: true, placeError: fetchErrors,
		},
		kmsg.ListOffsets: {
			MinVersion: 1, MaxVersion: 11, MaxFrame: listFrame, MaxTopLevel: maxTopics,
		},
		kmsg.Metadata: {
			MinVersion: 0, MaxVersion: 13, MaxFrame: listFrame,
			MaxTopLevel: maxTopics, Bootstraps: true, placeError: metadataErrors,
		},
		kmsg.OffsetCommit: {
			MinVersion: 1, MaxVersion: 10, MaxFrame: listFrame, MaxTopLevel: maxTopics,
		},
		kmsg.OffsetFetch: {
			MinVersion: 1, MaxVersion: 10, MaxFrame: listFrame, placeError: offsetFetchErrors,
		},
		kmsg.FindCoordinator: {
			MinVersion: 0, MaxVersion: 6, MaxFrame: listFrame, Bootstraps: true,
		},
		kmsg.JoinGroup: {
			MinVersion: 0, MaxVersion: 9, MaxFrame: listFrame, MayPark: true,
		},
		kmsg.Heartbeat: {
			MinVersion: 0, MaxVersion: 4, MaxFrame: fixedFrame,
		},
		kmsg.LeaveGroup: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: listFrame, placeError: leaveGroupErrors,
		},
		kmsg.SyncGroup: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: listFrame, MayPark: true,
		},
		kmsg.DescribeGroups: {
			MinVersion: 0, MaxVersion: 6, MaxFrame: listFrame, Listing: true,
		},
		kmsg.ListGroups: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: fixedFrame, Listing: true,
		},
		kmsg.SASLHandshake: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: fixedFrame, Bootstraps: true,
		},
		kmsg.ApiVersions: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: fixedFrame, Bootstraps: true,
		},
		kmsg.CreateTopics: {
			MinVersion: 0, MaxVersion: 7, MaxFrame: listFrame, ExtraTopLevelBytes: createdTopicBytes, Forwarded: true,
		},
		kmsg.DeleteTopics: {
			MinVersion: 0, MaxVersion: 6, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.DeleteRecords: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: listFrame,
		},
		kmsg.InitProducerID: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: fixedFrame, Bootstraps: true,
		},
		kmsg.OffsetForLeaderEpoch: {
			MinVersion: 2, MaxVersion: 4, MaxFrame: listFrame, MaxTopLevel: maxTopics,
		},
		kmsg.AddPartitionsToTxn: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: listFrame, placeError: addPartitionsErrors,
		},
		kmsg.AddOffsetsToTxn: {
			MinVersion: 0, MaxVersion: 4, MaxFrame: fixedFrame,
		},
		kmsg.EndTxn: {
			MinVersion: 0, MaxVersion: 5, MaxFrame: fixedFrame,
		},
		kmsg.WriteTxnMarkers: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: listFrame,
		},
		kmsg.TxnOffsetCommit: {
			MinVersion: 0, MaxVersion: 6, MaxFrame: listFrame,
		},
		kmsg.DescribeACLs: {
			MinVersion: 1, MaxVersion: 3, MaxFrame: fixedFrame, Listing: true,
		},
		kmsg.CreateACLs: {
			MinVersion: 1, MaxVersion: 3, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.DeleteACLs: {
			MinVersion: 1, MaxVersion: 3, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.DescribeConfigs: {
			MinVersion: 0, MaxVersion: 4, MaxFrame: listFrame,
		},
		kmsg.AlterConfigs: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.AlterReplicaLogDirs: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: listFrame,
		},
		kmsg.DescribeLogDirs: {
			MinVersion: 1, MaxVersion: 5, MaxFrame: listFrame, Listing: true, placeError: alwaysAtTop,
		},
		kmsg.SASLAuthenticate: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: loginFrame, Bootstraps: true,
		},
		kmsg.CreatePartitions: {
			MinVersion: 0, MaxVersion: 3, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.CreateDelegationToken: {
			MinVersion: 1, MaxVersion: 3, MaxFrame: fixedFrame,
		},
		kmsg.RenewDelegationToken: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: fixedFrame,
		},
		kmsg.ExpireDelegationToken: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: fixedFrame,
		},
		kmsg.DescribeDelegationToken: {
			MinVersion: 1, MaxVersion: 3, MaxFrame: fixedFrame, Listing: true,
		},
		kmsg.DeleteGroups: {
			MinVersion: 0, MaxVersion: 3, MaxFrame: listFrame,
		},
		kmsg.ElectLeaders: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: listFrame, Forwarded: true, placeError: atBothUnlessOfTopic,
		},
		kmsg.IncrementalAlterConfigs: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.AlterPartitionAssignments: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Forwarded: true, placeError: atBothUnlessOfTopic,
		},
		kmsg.ListPartitionReassignments: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Forwarded: true, placeError: alwaysAtBoth,
		},
		kmsg.OffsetDelete: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, placeError: offsetDeleteErrors,
		},
		kmsg.DescribeClientQuotas: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: fixedFrame, Listing: true,
		},
		kmsg.AlterClientQuotas: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.DescribeUserSCRAMCredentials: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Listing: true, placeError: alwaysAtBoth,
		},
		kmsg.AlterUserSCRAMCredentials: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Forwarded: true,
		},
		kmsg.DescribeQuorum: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: fixedFrame, Forwarded: true, placeError: atTopUnlessOfTopic,
		},
		kmsg.UpdateFeatures: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: fixedFrame, Forwarded: true, placeError: alwaysAtTop,
		},
		kmsg.DescribeCluster: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: fixedFrame, Bootstraps: true,
		},
		kmsg.DescribeProducers: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Listing: true,
		},
		kmsg.UnregisterBroker: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: fixedFrame, Forwarded: true,
		},
		kmsg.DescribeTransactions: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Listing: true,
		},
		kmsg.ListTransactions: {
			MinVersion: 0, MaxVersion: 2, MaxFrame: listFrame, Listing: true,
		},
		kmsg.ConsumerGroupHeartbeat: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, placeError: alwaysAtTop,
		},
		kmsg.ConsumerGroupDescribe: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Listing: true,
		},
		kmsg.GetTelemetrySubscriptions: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: fixedFrame, Bootstraps: true,
		},
		kmsg.PushTelemetry: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Bootstraps: true,
		},
		kmsg.ListConfigResources: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: fixedFrame, Listing: true,
		},
		kmsg.DescribeTopicPartitions: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, Listing: true,
		},
		kmsg.ShareGroupHeartbeat: {
			MinVersion: 1, MaxVersion: 1, MaxFrame: listFrame, placeError: alwaysAtTop,
		},
		kmsg.ShareGroupDescribe: {
			MinVersion: 1, MaxVersion: 1, MaxFrame: listFrame, Listing: true,
		},
		kmsg.ShareFetch: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: fetchFrame,
			MaxTopLevel: maxTopics, ExtraEntryBytes: fetchedPartitionBytes, MayPark: true, placeError: shareSessionErrors,
		},
		kmsg.ShareAcknowledge: {
			MinVersion: 1, MaxVersion: 2, MaxFrame: fetchFrame, MaxTopLevel: maxTopics, MayPark: true, placeError: shareSessionErrors,
		},
		kmsg.AddRaftVoter: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: fixedFrame, Forwarded: true,
		},
		kmsg.RemoveRaftVoter: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: fixedFrame, Forwarded: true,
		},
		kmsg.InitializeShareGroupState: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame,
		},
		kmsg.ReadShareGroupState: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame,
		},
		kmsg.WriteShareGroupState: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame,
		},
		kmsg.DeleteShareGroupState: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame,
		},
		kmsg.ReadShareGroupStateSummary: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame,
		},
		kmsg.StreamsGroupHeartbeat: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, placeError: alwaysAtTop,
		},
		kmsg.StreamsGroupDescribe: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Listing: true,
		},
		kmsg.DescribeShareGroupOffsets: {
			MinVersion: 0, MaxVersion: 1, MaxFrame: listFrame, Listing: true, placeError: atTopUnlessOfTopic,
		},
		kmsg.AlterShareGroupOffsets: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, placeError: atTopUnlessOfTopic,
		},
		kmsg.DeleteShareGroupOffsets: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame, placeError: atTopUnlessOfTopic,
		},
		kmsg.StreamsGroupTopologyDescriptionUpdate: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: listFrame,
		},
		kmsg.UnregisterController: {
			MinVersion: 0, MaxVersion: 0, MaxFrame: fixedFrame, Forwarded: true,
		},
	}
}

// advertised returns the API's entry in an ApiVersions response.
func (a *API) advertised(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	entry := kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: a.MinVersion, MaxVersion: a.MaxVersion}
	if a.AdvertiseVersionZero {
		entry.MinVersion = 0
	}
	return entry
}
