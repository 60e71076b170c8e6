package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// counted asks for a topic by its counts. A setting is NAME=VALUE, or NAME for a null value.
func counted(name string, partitions int32, factor int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	want := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
	for _, pair := range settings {
		setting := kmsg.CreateTopicsRequestTopicConfig{Name: pair}
		if key, value, ok := strings.Cut(pair, "="); ok {
			setting.Name, setting.Value = key, &value
		}
		want.Configs = append(want.Configs, setting)
	}
	return want
}

// assigned asks for a topic by the replicas of each partition.
func assigned(name string, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	want := counted(name, -1, -1)
	for i, r := range replicas {
		want.ReplicaAssignment = append(want.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: r})
	}
	return want
}

func createTopics(m *sim.Machine, version int16, topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	return sim.Ask[*kmsg.CreateTopicsResponse](m, &kmsg.CreateTopicsRequest{Version: version, Topics: topics}).Topics
}

func TestCreateTopicsAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.CreateTopics, func(v int16) {
			want := counted(fmt.Sprint("t", v), 2, 3, "retention.ms=-1", "cleanup.policy=compact,delete")
			made := createTopics(c.Node(1), v, want)[0]
			wantCode(t, at(v, "creating"), made.ErrorCode, nil)
			equal(t, at(v, "partitions"), made.NumPartitions, since[int32](v, 5, 2, -1))
			equal(t, at(v, "replication factor"), made.ReplicationFactor, since[int16](v, 5, 3, -1))
			for _, m := range c.Brokers() {
				seen := describe(t, m, want.Topic)
				equal(t, at(v, "partitions that each broker knows at once"), len(seen.Partitions), 2)
				equal(t, at(v, "the id"), made.TopicID, since(v, 7, seen.TopicID, [16]byte{}))
			}
			if v >= 5 {
				settings := map[string]string{}
				for _, s := range made.Configs {
					settings[s.Name] = fmt.Sprint(*s.Value, " ", kmsg.ConfigSource(s.Source))
				}
				equal(t, at(v, "an override"), settings["retention.ms"], "-1 DYNAMIC_TOPIC_CONFIG")
				equal(t, at(v, "a default"), settings["max.message.bytes"], "1048588 DEFAULT_CONFIG")
			}
			wantCode(t, at(v, "creating again"), createTopics(c.Node(2), v, want)[0].ErrorCode, kerr.TopicAlreadyExists)
		})
	})
}

func TestCreateTopicsRefusals(t *testing.T) {
	both, gap := assigned("t", []int32{1}), assigned("t", []int32{1})
	both.NumPartitions, gap.ReplicaAssignment[0].Partition = 1, 1
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "a.b", 1)
		for name, tc := range map[string]struct {
			topic kmsg.CreateTopicsRequestTopic
			want  *kerr.Error
		}{
			"no name":                  {counted("", 1, 1), kerr.InvalidTopicException},
			"a slash":                  {counted("a/b", 1, 1), kerr.InvalidTopicException},
			"a long name":              {counted(strings.Repeat("t", 250), 1, 1), kerr.InvalidTopicException},
			"a colliding name":         {counted("a_b", 1, 1), kerr.InvalidTopicException},
			"no partitions":            {counted("t", 0, 1), kerr.InvalidPartitions},
			"too many partitions":      {counted("t", 100_001, 1), kerr.PolicyViolation},
			"no replicas":              {counted("t", 1, 0), kerr.InvalidReplicationFactor},
			"too many replicas":        {counted("t", 1, 4), kerr.InvalidReplicationFactor},
			"an unknown setting":       {counted("t", 1, 1, "nope=1"), kerr.InvalidConfig},
			"a null setting":           {counted("t", 1, 1, "retention.ms"), kerr.InvalidConfig},
			"a bad value":              {counted("t", 1, 1, "retention.ms=x"), kerr.InvalidConfig},
			"counts and an assignment": {both, kerr.InvalidRequest},
			"no partition 0":           {gap, kerr.InvalidReplicaAssignment},
			"a broker twice":           {assigned("t", []int32{1, 1}), kerr.InvalidReplicaAssignment},
			"an unknown broker":        {assigned("t", []int32{7}), kerr.InvalidReplicaAssignment},
			"an empty assignment":      {assigned("t", nil), kerr.InvalidReplicaAssignment},
			"uneven replicas":          {assigned("t", []int32{1}, []int32{1, 2}), kerr.InvalidReplicaAssignment},
		} {
			got := createTopics(m, 7, tc.topic)[0]
			wantCode(t, name, got.ErrorCode, tc.want)
			equal(t, name+": has a message", got.ErrorMessage != nil, true)
			equal(t, name+": partitions", got.NumPartitions, -1)
		}
		got := createTopics(m, 7, counted("t", 1, 1), counted("t", 1, 1), counted("other", 1, 1))
		equal(t, "answers when a name is repeated", len(got), 2)
		wantCode(t, "the repeated name", got[1].ErrorCode, kerr.InvalidRequest)
		wantCode(t, "its neighbour", got[0].ErrorCode, nil)
		equal(t, "the refused topic exists", exists(m, "t"), false)
	})
}

func TestCreateTopicsValidateOnlyWithDefaults(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 2, Controllers: 1, Settings: []string{"num.partitions=4", "default.replication.factor=2"}}, func(t *testing.T, c *sim.Cluster) {
		got := sim.Ask[*kmsg.CreateTopicsResponse](c.Node(1), &kmsg.CreateTopicsRequest{
			Version: 7, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{counted("t", -1, -1), counted("bad", 1, 3)},
		}).Topics
		equal(t, "partitions", got[0].NumPartitions, 4)
		equal(t, "replication factor", got[0].ReplicationFactor, 2)
		wantCode(t, "a bad topic", got[1].ErrorCode, kerr.InvalidReplicationFactor)
		equal(t, "the topic exists", exists(c.Node(1), "t"), false)
	})
}

func TestPlacement(t *testing.T) {
	racks := []string{"east", "east", "west", "west"}
	sim.Run(t, sim.Layout{Brokers: 4, Controllers: 1, Racks: racks}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		createTopics(m, 7, counted("spread", 8, 2), assigned("given", []int32{4, 3}, []int32{1, 2}))
		leads, holds := map[int32]int{}, map[int32]int{}
		for _, r := range replicasOf(t, m, "spread") {
			leads[r[0]]++
			holds[r[0]]++
			holds[r[1]]++
			if racks[r[0]-1] == racks[r[1]-1] {
				t.Errorf("the replicas %v share a rack", r)
			}
		}
		equal(t, "leaders per broker", leads, map[int32]int{1: 2, 2: 2, 3: 2, 4: 2})
		equal(t, "replicas per broker", holds, map[int32]int{1: 4, 2: 4, 3: 4, 4: 4})
		equal(t, "an explicit assignment", replicasOf(t, m, "given"), [][]int32{{4, 3}, {1, 2}})
	})
}

func TestAdminRequestsTimeOutWithoutAController(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Controllers: 1}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		c.Node(sim.FirstController).Kill()
		wantCode(t, "CreateTopics", createTopics(m, 7, counted("new", 1, 1))[0].ErrorCode, kerr.RequestTimedOut)
		wantCode(t, "CreatePartitions", createPartitions(m, 3, grown("t", 2))[0].ErrorCode, kerr.RequestTimedOut)
		wantCode(t, "DeleteTopics", deleteNamed(m, 5, "t")[0].ErrorCode, kerr.RequestTimedOut)
		equal(t, "brokers in Metadata", len(metadataOf(m, 13).Brokers), 1)
	})
}
