package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// deleteOffsets returns the group's error code, and then that of the first partition of each topic.
func (g *testGroup) deleteOffsets(topics ...string) []int16 {
	req := &kmsg.OffsetDeleteRequest{Group: g.id}
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}})
	}
	resp := sim.Ask[*kmsg.OffsetDeleteResponse](g.m, req)
	codes := []int16{resp.ErrorCode}
	for _, t := range resp.Topics {
		codes = append(codes, t.Partitions[0].ErrorCode)
	}
	return codes
}

func TestOffsetDeleteAnswersForTheGroupAndEachPartition(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		subscribed := kerr.GroupSubscribedToTopic.Code
		equal(t, "no group", g.named("").deleteOffsets("t"), []int16{kerr.InvalidGroupID.Code})
		equal(t, "an unknown group", g.deleteOffsets("t"), []int16{kerr.GroupIDNotFound.Code})

		m := g.outsider()
		g.stable(m)
		m.commit(g.topic, 1)
		m.commit(newTopic(t, g.m, "unread", 1), 2)
		equal(t, "with a member", g.deleteOffsets("t", "unread", "x"), []int16{0, subscribed, 0, kerr.UnknownTopicOrPartition.Code})
		g.wantOffsets("what is left", "t/0=1")
	})
}
