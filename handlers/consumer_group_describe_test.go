package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestConsumerGroupDescribeShowsAssignmentsAndTargets(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.beat("a", 0, asInstance("i"), func(b *consumerBeat) { b.RackID, b.ServerAssignor = new("r"), new("range") })
		s.beat("b", 0, byPattern("t.*"))
		of := func(partitions ...int32) kmsg.Assignment {
			return kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: s.topic.id, Topic: "t", Partitions: partitions}}}
		}
		eachVersion(s.c.Node(1), kmsg.ConsumerGroupDescribe, func(v int16) {
			const host = "/" + sim.ClientHost
			kind := since[int8](v, 1, 1, -1)
			equal(s.t, at(v, "the group"), s.described(v), kmsg.ConsumerGroupDescribeResponseGroup{
				Group: "g", State: "Reconciling", Epoch: 3, AssignmentEpoch: 3, AssignorName: "range", AuthorizedOperations: 3400,
				Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{{
					MemberID: "a", InstanceID: new("i"), RackID: new("r"), MemberEpoch: 2, ClientID: "sim", ClientHost: host, MemberType: kind,
					SubscribedTopics: []string{"t"}, SubscribedTopicRegex: new(""), Assignment: of(0, 1), TargetAssignment: of(0),
				}, {
					MemberID: "b", MemberEpoch: 3, ClientID: "sim", ClientHost: host, MemberType: kind,
					SubscribedTopicRegex: new("t.*"), TargetAssignment: of(1),
				}},
			})
		})
		others := sim.Ask[*kmsg.ConsumerGroupDescribeResponse](s.c.Node(1), &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"unknown", ""}}).Groups
		wantCode(s.t, "an unknown group", others[0].ErrorCode, kerr.GroupIDNotFound)
		wantCode(s.t, "no id", others[1].ErrorCode, kerr.InvalidGroupID)
	})
}
