package scenario

import "slices"

// place is a field of one of kmsg's structures.
type place struct{ owner, field string }

// in reports whether a list has the field, by itself or as Owner.Field.
func (p place) in(list []string) bool {
	return slices.Contains(list, p.field) || slices.Contains(list, p.owner+"."+p.field)
}

// These lists are all that is not compared to the letter.
var (
	// leftOut is prose, and what is no part of the answer.
	leftOut = []string{"ErrorMessage", "AcknowledgeErrorMessage", "Documentation", "StatusDetail", "UnknownTags"}

	// anyValue is what depends on the machine or the cluster's past. Only whether it is set counts.
	anyValue = []string{
		"MetadataResponseBroker.Host", "DescribeClusterResponseBroker.Host", "FindCoordinatorResponse.Host", "FindCoordinatorResponseCoordinator.Host",
		"ProduceResponseBroker.Host", "FetchResponseBroker.Host", "Port", "ClientHost", "ClusterID", "ControllerID",
		"ShareFetchResponseNodeEndpoint.Host", "ShareAcknowledgeResponseNodeEndpoint.Host",
		"Dir", "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch", "ThrottleMillis",
		"DescribeQuorumResponseTopicPartition.LeaderEpoch", "DescribeQuorumResponseTopicPartition.HighWatermark", "DescribeQuorumResponseNodeListener.Host",
		"DescribeQuorumResponseTopicPartitionReplicaState.LogEndOffset",
	}

	// memberIDs and brokerIDs hold ids, which are written as labels.
	memberIDs = []string{"MemberID", "JoinGroupResponse.LeaderID"}
	brokerIDs = []string{"NodeID", "Leader", "LeaderID", "Replicas", "ISR"}

	// tokenTimes may lie hours or days ahead, and are rounded to the hour.
	tokenTimes = []string{"ExpiryTimestamp", "CreateDelegationTokenResponse.MaxTimestamp", "DescribeDelegationTokenResponseTokenDetail.MaxTimestamp"}

	// orderedLists are those whose order means something. The others are sorted, as Kafka's come from hash tables.
	orderedLists = []string{"Replicas", "ConfigSynonyms", "Headers", "DescribeTopicPartitionsResponse.Topics", "DescribeTopicPartitionsResponseTopic.Partitions"}

	// sharedLists may list what other users of the broker have made, which is dropped. The fields in
	// naming tell whose an element is.
	sharedLists = []string{
		"MetadataResponse.Topics", "DescribeTopicPartitionsResponse.Topics", "ListGroupsResponse.Groups", "ListTransactionsResponse.TransactionStates",
		"DescribeLogDirsResponseDir.Topics", "ListPartitionReassignmentsResponse.Topics", "ElectLeadersResponse.Topics", "ListConfigResourcesResponse.ConfigResources",
		"DescribeACLsResponse.Resources", "DescribeClientQuotasResponse.Entries", "DescribeUserSCRAMCredentialsResponse.Results",
		"TokenDetails",
	}
	naming = []string{"Topic", "TopicID", "Group", "TransactionalID", "Name", "ResourceName", "Entity", "User", "ACLs", "Principal", "TokenID"}
)
