package handlers_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func metadataRequest(version int16, names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func metadataOf(m *sim.Machine, version int16, names ...string) *kmsg.MetadataResponse {
	return sim.Ask[*kmsg.MetadataResponse](m, metadataRequest(version, names...))
}

func TestMetadataAtEveryVersion(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 2, Controllers: 1, Racks: []string{"east"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(2)
		id := createTopics(m, 7, assigned("t", []int32{2, 1}))[0].TopicID
		eachVersion(m, kmsg.Metadata, func(v int16) {
			resp := metadataOf(m, v, "t", "t")
			equal(t, at(v, "brokers"), resp.Brokers, []kmsg.MetadataResponseBroker{
				{NodeID: 1, Host: "n1", Port: 9092, Rack: since(v, 1, new("east"), nil)}, {NodeID: 2, Host: "n2", Port: 9092},
			})
			equal(t, at(v, "controller"), resp.ControllerID, since[int32](v, 1, 2, -1))
			equal(t, at(v, "has a cluster id"), resp.ClusterID != nil, v >= 2)
			equal(t, at(v, "operations, not asked for"), resp.AuthorizedOperations, math.MinInt32)
			equal(t, at(v, "topics"), resp.Topics, []kmsg.MetadataResponseTopic{{
				Topic: new("t"), TopicID: since(v, 10, id, [16]byte{}), AuthorizedOperations: math.MinInt32,
				Partitions: []kmsg.MetadataResponseTopicPartition{
					{Leader: 2, LeaderEpoch: since[int32](v, 7, 0, -1), Replicas: []int32{2, 1}, ISR: []int32{2, 1}},
				},
			}})
			equal(t, at(v, "topics for an empty list"), len(metadataOf(m, v).Topics), since(v, 1, 0, 1))
			equal(t, at(v, "topics for null"), len(sim.Ask[*kmsg.MetadataResponse](m, &kmsg.MetadataRequest{Version: v}).Topics), 1)
			wantCode(t, at(v, "a bad name"), metadataOf(m, v, "a b").Topics[0].ErrorCode, kerr.InvalidTopicException)
		})

		req := metadataRequest(10, "t")
		req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
		resp := sim.Ask[*kmsg.MetadataResponse](m, req)
		equal(t, "operations on the cluster", resp.AuthorizedOperations, 8096)
		equal(t, "operations on the topic", resp.Topics[0].AuthorizedOperations, 3576)
	})
}

func TestMetadataByID(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{
			{TopicID: newTopic(t, c.Node(1), "t", 1).id}, {TopicID: unknownID},
		}}
		topics := sim.Ask[*kmsg.MetadataResponse](c.Node(1), req).Topics
		equal(t, "the name", topics[0].Topic, new("t"))
		equal(t, "an unknown id", topics[1], kmsg.MetadataResponseTopic{
			ErrorCode: kerr.UnknownTopicID.Code, TopicID: unknownID, AuthorizedOperations: math.MinInt32,
		})
		req.Version = 11
		wantCode(t, "an id before version 12", sim.Ask[*kmsg.MetadataResponse](c.Node(1), req).Topics[0].ErrorCode, kerr.InvalidRequest)
	})
}

func TestAutoCreation(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"num.partitions=2"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		eachVersion(m, kmsg.Metadata, func(v int16) {
			req := metadataRequest(v, fmt.Sprint("t", v))
			ask := func() kmsg.MetadataResponseTopic { return sim.Ask[*kmsg.MetadataResponse](m, req).Topics[0] }
			if v >= 4 {
				wantCode(t, at(v, "forbidden by the client"), ask().ErrorCode, kerr.UnknownTopicOrPartition)
				req.AllowAutoTopicCreation = true
			}
			wantCode(t, at(v, "the first answer"), ask().ErrorCode, kerr.LeaderNotAvailable)
			equal(t, at(v, "partitions on the retry"), len(ask().Partitions), 2)
		})
	})
	for setting, want := range map[string]*kerr.Error{
		"auto.create.topics.enable=false": kerr.UnknownTopicOrPartition,
		"default.replication.factor=2":    kerr.InvalidReplicationFactor,
	} {
		sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{setting}}, func(t *testing.T, c *sim.Cluster) {
			wantCode(t, setting, metadataOf(c.Node(1), 3, "t").Topics[0].ErrorCode, want)
			equal(t, setting+": the topic exists", exists(c.Node(1), "t"), false)
		})
	}
}

func TestMetadataWithADeadBroker(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(2)
		createTopics(m, 7, assigned("moved", []int32{1, 2}), assigned("lost", []int32{1}))
		c.Node(1).Kill()
		m.AwaitState("moved", 2, 2)
		eachVersion(m, kmsg.Metadata, func(v int16) {
			resp := metadataOf(m, v, "moved", "lost")
			moved, lost := resp.Topics[0].Partitions[0], resp.Topics[1].Partitions[0]
			equal(t, at(v, "brokers"), len(resp.Brokers), 2)
			equal(t, at(v, "a dead follower"), moved, kmsg.MetadataResponseTopicPartition{
				ErrorCode: since(v, 1, 0, kerr.ReplicaNotAvailable.Code), Leader: 2, LeaderEpoch: since[int32](v, 7, 1, -1),
				Replicas: since(v, 1, []int32{1, 2}, []int32{2}), ISR: []int32{2}, OfflineReplicas: since(v, 5, []int32{1}, nil),
			})
			wantCode(t, at(v, "no leader"), lost.ErrorCode, kerr.LeaderNotAvailable)
			equal(t, at(v, "the missing leader"), lost.Leader, -1)
		})
	})
}
