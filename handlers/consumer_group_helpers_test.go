package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
)

type consumerBeat = kmsg.ConsumerGroupHeartbeatRequest

// consumerStory plays the members of the group "g" by hand. They subscribe to the topic "t", of
// two partitions. Answers are told as text: an error's name, or an epoch and any assignment.
type consumerStory struct {
	t     *testing.T
	c     *sim.Cluster
	topic topic
	names map[[16]byte]string
}

func runConsumerStory(t *testing.T, layout sim.Layout, story func(s *consumerStory), settings ...string) {
	t.Helper()
	layout.Settings = append([]string{"offsets.topic.num.partitions=1"}, settings...)
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		s := &consumerStory{t: t, c: c, names: map[[16]byte]string{}}
		s.topic = s.create("t", 2)
		story(s)
	})
}

func (s *consumerStory) create(name string, partitions int32) topic {
	made := createTopics(s.c.AnyBroker(), 7, counted(name, partitions, int16(len(s.c.Brokers()))))[0]
	wantCode(s.t, "creating "+name, made.ErrorCode, nil)
	s.names[made.TopicID] = name
	return topic{name, made.TopicID}
}

// coordinator returns the group's coordinator, once it serves.
func (s *consumerStory) coordinator() (m *sim.Machine) {
	s.c.Eventually(func() error {
		found := locate(s.c.AnyBroker(), 6, 0, "g")
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return err
		}
		m = s.c.Node(ids.Node(found.NodeID))
		resp, err := sim.Try[*kmsg.ConsumerGroupDescribeResponse](m, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}, 10*time.Second)
		if err == nil && resp.Groups[0].ErrorCode != kerr.GroupIDNotFound.Code {
			err = kerr.ErrorForCode(resp.Groups[0].ErrorCode)
		}
		return err
	})
	return m
}

func (s *consumerStory) want(what, got, want string) {
	s.t.Helper()
	equal(s.t, what, got, want)
}

func codeText(code int16) string { return nameOf(kerr.TypedErrorForCode(code)) }

// beat sends a heartbeat. With the epoch 0 it says all that a joining member must.
func (s *consumerStory) beat(member string, epoch int32, edits ...func(*consumerBeat)) string {
	resp := s.rawBeat(member, epoch, edits...)
	switch {
	case resp.ErrorCode != 0:
		return codeText(resp.ErrorCode)
	case resp.Assignment == nil:
		return fmt.Sprint(resp.MemberEpoch)
	}
	var topics []string
	for _, t := range resp.Assignment.Topics {
		topics = append(topics, fmt.Sprint(s.names[t.TopicID], t.Partitions))
	}
	slices.Sort(topics)
	return fmt.Sprintf("%d {%s}", resp.MemberEpoch, strings.Join(topics, " "))
}

func (s *consumerStory) rawBeat(member string, epoch int32, edits ...func(*consumerBeat)) *kmsg.ConsumerGroupHeartbeatResponse {
	req := &consumerBeat{Version: 1, Group: "g", MemberID: member, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
	if epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 20_000, []string{"t"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	for _, edit := range edits {
		edit(req)
	}
	return sim.Ask[*kmsg.ConsumerGroupHeartbeatResponse](s.coordinator(), req)
}

func asInstance(id string) func(*consumerBeat) { return func(b *consumerBeat) { b.InstanceID = &id } }

func byPattern(expression string) func(*consumerBeat) {
	return func(b *consumerBeat) { b.SubscribedTopicNames, b.SubscribedTopicRegex = nil, &expression }
}

// contend leaves a, in epoch 2, to revoke partition 1, and b, in epoch 3, waiting for it.
func (s *consumerStory) contend() {
	s.t.Helper()
	s.want("a joins", s.beat("a", 0), "2 {t[0 1]}")
	s.want("b joins", s.beat("b", 0), "3 {}")
	s.want("a is told to revoke", s.beat("a", 2), "2 {t[0]}")
}

func (s *consumerStory) described(version int16) kmsg.ConsumerGroupDescribeResponseGroup {
	req := &kmsg.ConsumerGroupDescribeRequest{Version: version, Groups: []string{"g"}, IncludeAuthorizedOperations: true}
	return sim.Ask[*kmsg.ConsumerGroupDescribeResponse](s.coordinator(), req).Groups[0]
}

// listed returns the group's type and state.
func (s *consumerStory) listed() string {
	for _, g := range sim.Ask[*kmsg.ListGroupsResponse](s.coordinator(), &kmsg.ListGroupsRequest{Version: 5}).Groups {
		if g.Group == "g" {
			return g.GroupType + " " + g.GroupState
		}
	}
	return "absent"
}

func (s *consumerStory) commit(version int16, member string, epoch, partition int32) string {
	return codeText(sim.Ask[*kmsg.OffsetCommitResponse](s.coordinator(), &kmsg.OffsetCommitRequest{
		Version: version, Group: "g", MemberID: member, Generation: epoch,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: 7}}}},
	}).Topics[0].Partitions[0].ErrorCode)
}

// fetch returns the offset committed for partition 0.
func (s *consumerStory) fetch(member *string, epoch int32) string {
	g := sim.Ask[*kmsg.OffsetFetchResponse](s.coordinator(), &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: "g", MemberID: member, MemberEpoch: epoch, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}}},
	}}).Groups[0]
	if g.ErrorCode != 0 {
		return codeText(g.ErrorCode)
	}
	return fmt.Sprint(g.Topics[0].Partitions[0].Offset)
}

func (s *consumerStory) restart() {
	m := s.coordinator()
	m.Kill()
	m.Start()
	s.c.AwaitReady()
}
