package handlers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOffsetCommitAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, base *testGroup) {
		eachVersion(base.m, kmsg.OffsetCommit, func(v int16) {
			g := base.named("v%d", v)
			m := g.outsider()
			member := m.with(func(m *testMember) { m.generation = 1 })
			wantCode(t, at(v, "a member of no group"), g.send(member.commitRequest(v, g.topic, 0, 1))[0], since(v, 9, kerr.GroupIDNotFound, kerr.IllegalGeneration))

			req := m.commitRequest(v, unknownTopic, 0, 1)
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: "t", TopicID: g.topic.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
				{Partition: 0, Offset: -7, LeaderEpoch: 3, Metadata: new("note")},
				{Partition: 1, Metadata: new(strings.Repeat("x", 4097))},
				{Partition: 2},
			}})
			equal(t, at(v, "the codes"), g.send(req), []int16{
				since(v, 10, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition).Code, 0, kerr.OffsetMetadataTooLarge.Code, kerr.UnknownTopicOrPartition.Code,
			})
			g.wantOffsets(at(v, "what is stored"), since(v, 6, "t/0=-7 epoch 3 note", "t/0=-7 note"))
		})
	})
}

func TestOffsetCommit2MayChooseItsRetention(t *testing.T) {
	runGroup(t, groupLayout(oneBroker, "offsets.retention.check.interval.ms=1000"), func(_ *testing.T, g *testGroup) {
		req := g.outsider().commitRequest(2, g.topic, 0, 5)
		req.RetentionTimeMillis = 5000
		g.send(req)
		time.Sleep(4 * time.Second)
		g.wantOffsets("within it", "t/0=5")
		time.Sleep(3 * time.Second)
		g.wantOffsets("past it")
	})
}
