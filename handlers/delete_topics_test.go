package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func deleteNamed(m *sim.Machine, version int16, name string) []kmsg.DeleteTopicsResponseTopic {
	return sim.Ask[*kmsg.DeleteTopicsResponse](m, &kmsg.DeleteTopicsRequest{
		Version: version, TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}},
	}).Topics
}

func TestDeleteTopicsAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		var previous topic
		eachVersion(c.Node(1), kmsg.DeleteTopics, func(v int16) {
			doomed := replicatedTopic(t, c)
			equal(t, at(v, "a topic made again keeps its id"), doomed == previous, false)
			previous = doomed
			fill(t, c.Node(1), doomed, 0, "a")
			equal(t, at(v, "the answer"), deleteNamed(c.Node(2), v, "t"), []kmsg.DeleteTopicsResponseTopic{
				{Topic: new("t"), TopicID: since(v, 6, doomed.id, [16]byte{})},
			})
			for _, m := range c.Brokers() {
				equal(t, at(v, "the topic exists"), exists(m, "t"), false)
				equal(t, at(v, "what is stored"), m.Stored("t"), nil)
			}
			wantCode(t, at(v, "deleting again"), deleteNamed(c.Node(2), v, "t")[0].ErrorCode, kerr.UnknownTopicOrPartition)
		})
	})
}

func TestDeleteTopicsByID(t *testing.T) {
	type refs = []kmsg.DeleteTopicsRequestTopic
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		id, name := newTopic(t, m, "t", 1).id, new("t")
		ask := func(topics refs) []kmsg.DeleteTopicsResponseTopic {
			return sim.Ask[*kmsg.DeleteTopicsResponse](m, &kmsg.DeleteTopicsRequest{Version: 6, Topics: topics}).Topics
		}
		for what, tc := range map[string]struct {
			topics refs
			want   *kerr.Error
		}{
			"an unknown id":         {refs{{TopicID: unknownID}}, kerr.UnknownTopicID},
			"neither name nor id":   {refs{{}}, kerr.InvalidRequest},
			"both name and id":      {refs{{Topic: name, TopicID: id}}, kerr.InvalidRequest},
			"the name twice":        {refs{{Topic: name}, {Topic: name}}, kerr.InvalidRequest},
			"the id twice":          {refs{{TopicID: id}, {TopicID: id}}, kerr.InvalidRequest},
			"the id, then the name": {refs{{TopicID: id}, {Topic: name}}, kerr.InvalidRequest},
		} {
			got := ask(tc.topics)
			equal(t, what+": answers", len(got), 1)
			wantCode(t, what, got[0].ErrorCode, tc.want)
			equal(t, what+": has a message", got[0].ErrorMessage != nil, true)
		}
		equal(t, "by id", ask(refs{{TopicID: id}}), []kmsg.DeleteTopicsResponseTopic{{Topic: name, TopicID: id}})
		equal(t, "the topic exists", exists(m, "t"), false)
	})
}

func TestDeleteTopicsDisabled(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"delete.topic.enable=false"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		eachVersion(m, kmsg.DeleteTopics, func(v int16) {
			wantCode(t, at(v, "deleting"), deleteNamed(m, v, "t")[0].ErrorCode, since(v, 3, kerr.TopicDeletionDisabled, kerr.InvalidRequest))
		})
		equal(t, "the topic exists", exists(m, "t"), true)
	})
}
