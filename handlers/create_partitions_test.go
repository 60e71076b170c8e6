package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func grown(name string, count int32, replicas ...[]int32) kmsg.CreatePartitionsRequestTopic {
	want := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, r := range replicas {
		want.Assignment = append(want.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: r})
	}
	return want
}

func createPartitions(m *sim.Machine, version int16, topics ...kmsg.CreatePartitionsRequestTopic) []kmsg.CreatePartitionsResponseTopic {
	return sim.Ask[*kmsg.CreatePartitionsResponse](m, &kmsg.CreatePartitionsRequest{Version: version, Topics: topics}).Topics
}

func TestCreatePartitionsAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		eachVersion(m, kmsg.CreatePartitions, func(v int16) {
			name := fmt.Sprint("t", v)
			id := createTopics(m, 7, assigned(name, []int32{1, 2}))[0].TopicID
			wantCode(t, at(v, "with an assignment"), createPartitions(m, v, grown(name, 2, []int32{3, 1}))[0].ErrorCode, nil)
			equal(t, at(v, "replicas"), replicasOf(t, c.Node(2), name), [][]int32{{1, 2}, {3, 1}})
			fill(t, c.Node(3), topic{name, id}, 1, "a")
			wantCode(t, at(v, "without one"), createPartitions(m, v, grown(name, 3))[0].ErrorCode, nil)
			equal(t, at(v, "the new partition's replicas"), len(replicasOf(t, c.Node(2), name)[2]), 2)
		})
	})
}

func TestCreatePartitionsThatChangeNothing(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 2)
		for name, tc := range map[string]struct {
			topic kmsg.CreatePartitionsRequestTopic
			want  *kerr.Error
		}{
			"an unknown topic":   {grown("unknown", 3), kerr.UnknownTopicOrPartition},
			"the same count":     {grown("t", 2), kerr.InvalidPartitions},
			"a lower count":      {grown("t", 1), kerr.InvalidPartitions},
			"too many":           {grown("t", 100_003), kerr.PolicyViolation},
			"a short assignment": {grown("t", 4, []int32{1}), kerr.InvalidReplicaAssignment},
			"a different factor": {grown("t", 3, []int32{1, 2}), kerr.InvalidReplicaAssignment},
			"an unknown broker":  {grown("t", 3, []int32{7}), kerr.InvalidReplicaAssignment},
		} {
			wantCode(t, name, createPartitions(m, 3, tc.topic)[0].ErrorCode, tc.want)
		}
		wantCode(t, "a repeated name", createPartitions(m, 3, grown("t", 3), grown("t", 4))[0].ErrorCode, kerr.InvalidRequest)
		wantCode(t, "validate-only", sim.Ask[*kmsg.CreatePartitionsResponse](m, &kmsg.CreatePartitionsRequest{
			Version: 3, ValidateOnly: true, Topics: []kmsg.CreatePartitionsRequestTopic{grown("t", 3)},
		}).Topics[0].ErrorCode, nil)
		equal(t, "partitions", len(replicasOf(t, m, "t")), 2)
	})
}
