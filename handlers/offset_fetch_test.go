package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestOffsetFetchAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		req := g.outsider().commitRequest(9, g.topic, 1, 7)
		req.Topics[0].Partitions[0].LeaderEpoch, req.Topics[0].Partitions[0].Metadata = 3, new("note")
		g.send(req)
		eachVersion(g.m, kmsg.OffsetFetch, func(v int16) {
			stored := since(v, 5, "t/1=7 epoch 3 note", "t/1=7 note")
			equal(t, at(v, "some"), g.fetch(v, true, g.topic, 1, 0, 9, 1), []string{stored, "t/0=-1", "t/9=-1"})
			equal(t, at(v, "all"), g.fetch(v, true, topic{}), since(v, 2, []string{stored}, nil))
			equal(t, at(v, "none"), g.fetch(v, true, g.topic, []int32{}...), nil)
			equal(t, at(v, "an unknown group"), g.named("x").fetch(v, false, g.topic, 1), []string{"t/1=-1"})
			equal(t, at(v, "an unknown topic"), g.fetch(v, false, unknownTopic, 0), []string{since(v, 10, "?/0=-1 UNKNOWN_TOPIC_ID", "unknown/0=-1")})
			equal(t, at(v, "at another broker"), g.bystander().fetch(v, false, g.topic, 1), []string{since(v, 2, "NOT_COORDINATOR", "t/1=-1 NOT_COORDINATOR")})
		})
		equal(t, "no topics, as opposed to null", len(sim.Ask[*kmsg.OffsetFetchResponse](g.m, &kmsg.OffsetFetchRequest{
			Version: 7, Group: g.id, Topics: []kmsg.OffsetFetchRequestTopic{},
		}).Topics), 0)
	})
}

func TestOffsetFetchOfGroupsInSeveralShards(t *testing.T) {
	runGroup(t, oneBroker, func(t *testing.T, g *testGroup) {
		req := &kmsg.OffsetFetchRequest{Version: 8}
		for i, id := range []string{"a", "b", "c", "a"} {
			g.named("%s", id).outsider().commit(g.topic, int64(i))
			req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: id})
		}
		var got []string
		for _, answer := range sim.Ask[*kmsg.OffsetFetchResponse](g.m, req).Groups {
			got = append(got, fmt.Sprint(answer.Group, answer.Topics[0].Partitions[0].Offset))
		}
		equal(t, "the offsets", got, []string{"a3", "b1", "c2"})
	})
}
