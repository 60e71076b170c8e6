package handlers_test

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

// attempts has a row for each way to use each API. The super user's requests take effect, so those
// that read come first, and those that destroy last.
func (v *vault) attempts() []attempt {
	name, id, txn, first := v.topic.name, v.topic.id, v.txn, []int32{0}
	topicConfig := kmsg.ConfigResourceTypeTopic
	inTxn := produceRequest(0, -1, v.topic, 0, batch(record.BatchHeader{Transactional: true, ProducerID: txn.id, ProducerEpoch: txn.epoch, BaseSequence: 1}, "x"))
	inTxn.TransactionID = &txn.name
	listOffsets := func(replica int32) kmsg.Request {
		return &kmsg.ListOffsetsRequest{ReplicaID: replica, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{timeIn(0, latest)}}}}
	}
	describeConfigs := func(kind kmsg.ConfigResourceType, name string) kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	}
	alterConfigs := func(kind kmsg.ConfigResourceType, name string) kmsg.Request {
		r := replacing(kind, name)
		if name == "" {
			r = replacing(kind, name, "min.insync.replicas=1") // which the cluster cannot be without
		}
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{r}}
	}
	marker := func(commit bool) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: txn.id, ProducerEpoch: 100, CoordinatorEpoch: 100, Committed: commit, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: first}},
		}}}
	}
	addPartitions := func() kmsg.Request {
		return &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: txn.name, ProducerID: txn.id, ProducerEpoch: txn.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: first}},
			Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
				TransactionalID: txn.name, ProducerID: txn.id, ProducerEpoch: txn.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: name, Partitions: first}},
			}},
		}
	}

	return []attempt{
		// Open to all who have logged in, or are about to.
		{req: &kmsg.ApiVersionsRequest{ClientSoftwareName: "attempt", ClientSoftwareVersion: "1", NodeID: -1}},
		{req: &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}},
		{req: &kmsg.SASLHandshakeRequest{Mechanism: "NONE"}, stranger: kerr.IllegalSaslState, admin: kerr.IllegalSaslState},
		{req: &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00admin\x00guess")}, stranger: kerr.IllegalSaslState, admin: kerr.IllegalSaslState},

		// Listings, which are narrowed to nothing.
		{req: &kmsg.MetadataRequest{}, lists: true},
		{req: &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100}, lists: true},
		{req: &kmsg.ListGroupsRequest{}, lists: true},
		{req: &kmsg.ListTransactionsRequest{DurationFilterMillis: -1}, lists: true},

		// Delegation tokens.
		{req: &kmsg.DescribeDelegationTokenRequest{}, lists: true},
		{req: v.createToken(), from: 3, stranger: kerr.DelegationTokenAuthorizationFailed},
		{req: &kmsg.RenewDelegationTokenRequest{HMAC: v.token}, stranger: kerr.DelegationTokenOwnerMismatch},
		{req: &kmsg.ExpireDelegationTokenRequest{HMAC: v.token, ExpiryPeriodMillis: 3_600_000}, stranger: kerr.DelegationTokenOwnerMismatch},

		// Reading topics.
		{req: &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}, stranger: noTopic},
		{req: &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}, from: 12, stranger: noTopic, lists: true},
		{req: &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: name}}}, stranger: noTopic, lists: true},
		{req: v.fetch(0, -1), stranger: noTopic, lists: true},
		{req: v.fetch(0, -2), stranger: noTopic, lists: true},
		{req: fetchRequest(0, unknownTopic, kmsg.NewFetchRequestTopicPartition()), until: 13, stranger: noTopic, admin: kerr.UnknownTopicOrPartition},
		{req: listOffsets(-1), stranger: noTopic},
		{req: &kmsg.OffsetForLeaderEpochRequest{ReplicaID: 2, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{}}}}}, stranger: noTopic},
		{req: &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: name, Partitions: first}}}, stranger: noTopic},
		{req: describeConfigs(topicConfig, name), stranger: noTopic, lists: true},

		// Reading groups and transactions.
		{req: &kmsg.FindCoordinatorRequest{CoordinatorKey: "secret-classic", CoordinatorKeys: []string{"secret-classic"}}, stranger: noGroup},
		{req: &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: txn.name, CoordinatorKeys: []string{txn.name}}, from: 1, stranger: noTxn},
		{req: &kmsg.DescribeGroupsRequest{Groups: []string{"secret-classic"}}, stranger: noGroup, lists: true},
		{req: &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"secret-consumers"}}, stranger: noGroup, lists: true},
		{req: &kmsg.OffsetFetchRequest{Group: "secret-offsets", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "secret-offsets", MemberEpoch: -1}}}, from: 2, stranger: noGroup, lists: true},
		{req: &kmsg.StreamsGroupDescribeRequest{Groups: []string{"secret-streams"}}, stranger: noGroup, lists: true},
		{req: v.fetchOffset(), stranger: noGroup, lists: true},
		{req: describeConfigs(kmsg.ConfigResourceTypeGroupConfig, "secret-consumers"), stranger: noGroup},
		{req: &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{txn.name}}, stranger: noTxn, lists: true},

		// Reading the cluster.
		{req: describeConfigs(kmsg.ConfigResourceTypeBroker, "1"), stranger: noCluster, lists: true},
		{req: &kmsg.ListConfigResourcesRequest{}, until: 1, stranger: noCluster},
		{req: &kmsg.ListConfigResourcesRequest{}, from: 1, stranger: noCluster, lists: true},
		{req: describeConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1"), stranger: noCluster},
		{req: describeConfigs(kmsg.ConfigResourceTypeClientMetrics, "s"), stranger: noCluster},
		{req: &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
			Dir: "/elsewhere", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: name, Partitions: first}},
		}}}, stranger: noCluster, admin: kerr.LogDirNotFound},
		{req: &kmsg.DescribeLogDirsRequest{}, until: 3, lists: true}, // these versions have no place for an error
		{req: &kmsg.DescribeLogDirsRequest{}, from: 3, stranger: noCluster, lists: true},
		{req: &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}}, stranger: noCluster},
		{req: &kmsg.ListPartitionReassignmentsRequest{}, stranger: noCluster},
		{req: &kmsg.DescribeACLsRequest{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}, stranger: noCluster, lists: true},
		{req: &kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKeys: []string{"g:" + metadata.UUID(id).String() + ":0"}}, from: 6, stranger: noCluster},
		{req: &kmsg.DescribeClientQuotasRequest{}, stranger: noCluster, lists: true},
		{req: &kmsg.DescribeUserSCRAMCredentialsRequest{}, stranger: noCluster, lists: true},

		// Posing as a node, which no user may.
		{req: v.fetch(0, 2), stranger: noTopic, admin: noTopic},
		{req: listOffsets(-2), stranger: noTopic, admin: noTopic},
		{req: listOffsets(2), stranger: noTopic, admin: noTopic},
		{req: addPartitions(), from: 4, stranger: noCluster, admin: noCluster},
		{req: marker(true), stranger: noCluster, admin: noCluster},
		{req: &kmsg.InitializeShareGroupStateRequest{GroupID: "shared", Topics: []kmsg.InitializeShareGroupStateRequestTopic{
			{TopicID: id, Partitions: make([]kmsg.InitializeShareGroupStateRequestTopicPartition, 1)},
		}}, stranger: noCluster, admin: noCluster},
		{req: &kmsg.ReadShareGroupStateRequest{GroupID: "shared", Topics: []kmsg.ReadShareGroupStateRequestTopic{
			{TopicID: id, Partitions: make([]kmsg.ReadShareGroupStateRequestTopicPartition, 1)},
		}}, stranger: noCluster, admin: noCluster},
		{req: &kmsg.WriteShareGroupStateRequest{GroupID: "shared", Topics: []kmsg.WriteShareGroupStateRequestTopic{
			{TopicID: id, Partitions: make([]kmsg.WriteShareGroupStateRequestTopicPartition, 1)},
		}}, stranger: noCluster, admin: noCluster},
		{req: &kmsg.DeleteShareGroupStateRequest{GroupID: "shared", Topics: []kmsg.DeleteShareGroupStateRequestTopic{
			{TopicID: id, Partitions: make([]kmsg.DeleteShareGroupStateRequestTopicPartition, 1)},
		}}, stranger: noCluster, admin: noCluster},
		{req: &kmsg.ReadShareGroupStateSummaryRequest{GroupID: "shared", Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{
			{TopicID: id, Partitions: make([]kmsg.ReadShareGroupStateSummaryRequestTopicPartition, 1)},
		}}, stranger: noCluster, admin: noCluster},

		// Share groups.
		{req: &kmsg.AlterShareGroupOffsetsRequest{GroupID: "secret-workers", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
			{Topic: name, Partitions: make([]kmsg.AlterShareGroupOffsetsRequestTopicPartition, 1)},
		}}, stranger: noGroup},
		{req: &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{"secret-workers"}}, stranger: noGroup},
		{req: &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "secret-workers"}}}, stranger: noGroup},
		{req: &kmsg.DeleteShareGroupOffsetsRequest{GroupID: "secret-workers", Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: name}}}, stranger: noGroup},
		{req: &kmsg.ShareGroupHeartbeatRequest{GroupID: "secret-workers", MemberID: "intruder", SubscribedTopicNames: []string{"missing"}}, stranger: noGroup},

		// Writing, in transactions and outside.
		{req: produceRequest(0, -1, v.topic, 0, batch(plain, "x")), stranger: noTopic},
		{req: inTxn, stranger: noTxn},
		{req: addPartitions(), until: 4, stranger: noTxn},
		{req: &kmsg.AddOffsetsToTxnRequest{TransactionalID: txn.name, ProducerID: txn.id, ProducerEpoch: txn.epoch, Group: "secret-offsets"}, stranger: noTxn},
		{req: &kmsg.TxnOffsetCommitRequest{
			TransactionalID: txn.name, ProducerID: txn.id, ProducerEpoch: txn.epoch, Group: "secret-offsets", Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: name, TopicID: id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{}}}},
		}, stranger: noTxn},
		{req: txn.endRequest(0, true), stranger: noTxn},
		{req: &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}, stranger: noCluster},
		{req: &kmsg.InitProducerIDRequest{TransactionalID: &txn.name, TransactionTimeoutMillis: 1000, ProducerID: -1, ProducerEpoch: -1}, stranger: noTxn},
		{req: marker(false), stranger: noCluster},

		// Changing groups.
		{req: v.sync(), stranger: noGroup},
		{req: &kmsg.HeartbeatRequest{Group: "secret-classic", MemberID: v.member, Generation: 1}, stranger: noGroup},
		{req: &kmsg.LeaveGroupRequest{Group: "secret-classic", MemberID: v.member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: v.member}}}, stranger: noGroup},
		{req: v.consumerJoin("intruder"), stranger: noGroup},
		{req: &kmsg.ShareFetchRequest{GroupID: new("shared"), MemberID: new("intruder")}, stranger: noGroup},
		{
			req:      &kmsg.ShareAcknowledgeRequest{GroupID: new("shared"), MemberID: new("other"), ShareSessionEpoch: 1},
			stranger: noGroup, admin: kerr.ShareSessionNotFound,
		},
		{req: v.commit(1), stranger: noGroup},
		{req: &kmsg.OffsetDeleteRequest{Group: "secret-offsets", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}, stranger: noGroup},
		{req: v.commit(2), stranger: noGroup},
		{req: &kmsg.DeleteGroupsRequest{Groups: []string{"secret-offsets"}}, stranger: noGroup},
		{req: alterConfigs(kmsg.ConfigResourceTypeGroupConfig, "secret-consumers"), stranger: noGroup},
		{req: v.join("joined"), stranger: noGroup},
		{req: streamsJoin("secret-streams", "joined", v.topic.name), stranger: noGroup},
		{req: &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: "secret-streams", MemberID: "joined"}, stranger: noGroup, admin: kerr.UnsupportedVersion},

		// Changing the cluster.
		{req: aclCreation(binding("nobody", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "*")), stranger: noCluster},
		{req: &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{everyACL}}, stranger: noCluster},
		{req: v.setQuota(2e9), stranger: noCluster},
		{req: v.setCredential("newcomer"), stranger: noCluster},
		{req: alterConfigs(kmsg.ConfigResourceTypeBroker, ""), stranger: noCluster},
		{req: &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "group.version", AllowDowngrade: true, UpgradeType: 2}}}, stranger: noCluster},
		{req: &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: name, Partitions: first}}}, stranger: noCluster, admin: kerr.ElectionNotNeeded},
		{req: &kmsg.AlterPartitionAssignmentsRequest{AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}}},
		}}, stranger: noCluster},

		// Changing topics.
		{req: &kmsg.MetadataRequest{AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("auto")}}}, stranger: noTopic, admin: kerr.LeaderNotAvailable},
		{req: &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{counted("new", 1, 1)}}, stranger: noTopic},
		{req: &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{counted(name, 1, 1)}}, stranger: noTopic, admin: kerr.TopicAlreadyExists},
		{req: &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 2}}}, stranger: noTopic},
		{req: v.setConfig("1"), stranger: noTopic},
		{req: alterConfigs(topicConfig, name), stranger: noTopic},
		{req: &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}}, stranger: noTopic},
		{req: &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}}, from: 6, stranger: noTopic, lists: true},
		{req: &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}, stranger: noTopic, admin: kerr.UnknownTopicOrPartition},
		{req: &kmsg.AddRaftVoterRequest{ClusterID: new("other"), VoterID: 2}, stranger: noCluster, admin: kerr.InconsistentClusterID},
		{req: &kmsg.RemoveRaftVoterRequest{ClusterID: new("other"), VoterID: 1}, stranger: noCluster, admin: kerr.InconsistentClusterID},
		{req: &kmsg.UnregisterControllerRequest{ControllerID: 1}, stranger: noCluster, admin: kerr.InvalidRequest},
		{req: &kmsg.UnregisterBrokerRequest{BrokerID: 1}, stranger: noCluster},
	}
}

func (v *vault) fetch(version int16, replica int32) *kmsg.FetchRequest {
	return fetchAs(version, replica, v.topic, 0)
}

func (v *vault) join(group string) kmsg.Request {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 1000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: []byte("secret-subscription")}},
	}
}

func (v *vault) sync() kmsg.Request {
	return &kmsg.SyncGroupRequest{
		Group: "secret-classic", MemberID: v.member, Generation: 1, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: v.member, MemberAssignment: []byte("secret-assignment")}},
	}
}

func (v *vault) consumerJoin(member string) kmsg.Request {
	return &consumerBeat{
		Group: "secret-consumers", MemberID: member, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{v.topic.name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (v *vault) commit(offset int64) kmsg.Request {
	return &kmsg.OffsetCommitRequest{Group: "secret-offsets", Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: v.topic.name, TopicID: v.topic.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("secret-note")}}},
	}}
}

func (v *vault) fetchOffset() kmsg.Request {
	return &kmsg.OffsetFetchRequest{
		Group: "secret-offsets", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: v.topic.name, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: "secret-offsets", MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: v.topic.name, TopicID: v.topic.id, Partitions: []int32{0}}},
		}},
	}
}

func (v *vault) setQuota(rate float64) kmsg.Request {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("secret-user")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: rate}},
	}}}
}

func (v *vault) setCredential(user string) kmsg.Request {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: 1, Iterations: 4096, Salt: []byte("secret-salt"), SaltedPassword: make([]byte, 32)},
	}}
}

func (v *vault) createToken() kmsg.Request {
	return &kmsg.CreateDelegationTokenRequest{
		Version: 3, OwnerPrincipalType: new("User"), OwnerPrincipalName: new("secret-user"),
		Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "User", PrincipalName: sim.Admin}},
	}
}

func (v *vault) setConfig(retentionBytes string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: v.topic.name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.bytes", Value: &retentionBytes}},
	}}}
}
