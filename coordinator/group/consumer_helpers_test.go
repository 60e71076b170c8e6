package group_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
)

// These helpers play the members of a consumer group, which subscribe to the topic "t".
// Answers are told as text: an error's name, or an epoch and any assignment.

type consumerHeartbeat = kmsg.ConsumerGroupHeartbeatRequest

func (g *testGroup) want(what, got, want string) {
	g.t.Helper()
	equal(g.t, what, got, want)
}

// beat sends a heartbeat. With the epoch 0 it says all that a joining member must.
func (g *testGroup) beat(member string, epoch int32, edits ...func(*consumerHeartbeat)) string {
	answer, err := g.rawBeat(group.Client{}, member, epoch, edits...)
	switch {
	case err != nil:
		return errName(err)
	case answer.Assignment == nil:
		return fmt.Sprint(answer.Epoch)
	}
	var topics []string
	for _, t := range answer.Assignment {
		topics = append(topics, fmt.Sprint(g.broker.Replicas.Image().Topic(t.ID).Name, t.Partitions))
	}
	slices.Sort(topics)
	return fmt.Sprintf("%d {%s}", answer.Epoch, strings.Join(topics, " "))
}

func (g *testGroup) rawBeat(from group.Client, member string, epoch int32, edits ...func(*consumerHeartbeat)) (group.Heartbeat, error) {
	req := &consumerHeartbeat{Version: 1, Group: g.id, MemberID: member, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
	if epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 20_000, []string{"t"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	for _, edit := range edits {
		edit(req)
	}
	return g.groups.ConsumerHeartbeat(g.t.Context(), from, req)
}

func (g *testGroup) owning(partitions ...int32) func(*consumerHeartbeat) {
	return func(b *consumerHeartbeat) {
		b.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: g.topicID("t"), Partitions: partitions}}
	}
}

func asInstance(id string) func(*consumerHeartbeat) {
	return func(b *consumerHeartbeat) { b.InstanceID = &id }
}

func byPattern(expression string) func(*consumerHeartbeat) {
	return func(b *consumerHeartbeat) { b.SubscribedTopicNames, b.SubscribedTopicRegex = nil, &expression }
}

// contend leaves a, in epoch 2, to revoke partition 1, and b, in epoch 3, waiting for it.
func (g *testGroup) contend() {
	g.t.Helper()
	g.want("a joins", g.beat("a", 0), "2 {t[0 1]}")
	g.want("b joins", g.beat("b", 0), "3 {}")
	g.want("a is told to revoke", g.beat("a", 2), "2 {t[0]}")
}

// split leaves a with partition 0 and b with partition 1, both in epoch 3.
func (g *testGroup) split() {
	g.t.Helper()
	g.contend()
	g.want("a has revoked", g.beat("a", 2, g.owning(0)), "3")
	g.want("b takes over", g.beat("b", 3), "3 {t[1]}")
}

// member returns a client that claims a member id and an epoch.
func (g *testGroup) member(id string, epoch int32) *testMember {
	return g.outsider().with(func(m *testMember) { m.memberID, m.generation = id, epoch })
}

// commitAs commits the offset 7, with a version of OffsetCommit.
func (g *testGroup) commitAs(version int16, member string, epoch, partition int32) string {
	req := g.member(member, epoch).commitRequest("t", partition, 7)
	req.Version = version
	return errName(g.send(req))
}

// fetchAs returns the offset committed for partition 0.
func (g *testGroup) fetchAs(member *string, epoch int32) string {
	targets := []group.Target{{Partition: group.Partition{Topic: "t"}}}
	fetched := g.groups.Fetch(g.t.Context(), []group.FetchRequest{{Group: g.id, MemberID: member, MemberEpoch: epoch, Targets: targets}})[0]
	if fetched.Err != nil {
		return errName(fetched.Err)
	}
	return fmt.Sprint(fetched.Value[0].Offset)
}

// classicConsumer is a cooperative member of the classic protocol, whose answers are told as text.
type classicConsumer struct {
	*testGroup
	memberID, instanceID string
	generation           int32
}

func (m *classicConsumer) identity() group.Identity {
	return group.Identity{Group: m.id, MemberID: m.memberID, InstanceID: m.instanceID, Generation: m.generation}
}

func (m *classicConsumer) join(owned ...int32) string {
	subscription := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"t"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: owned}},
	}
	return m.joinWith("consumer", "cooperative-sticky", subscription.AppendTo(nil))
}

func (m *classicConsumer) joinWith(protocolType, protocol string, metadata []byte) string {
	joined, err := m.groups.Join(m.t.Context(), group.JoinRequest{
		Identity: m.identity(), Version: 9, SessionTimeout: 30 * time.Second, RebalanceTimeout: 10 * time.Second,
		ProtocolType: protocolType, Protocols: []group.Protocol{{Name: protocol, Metadata: metadata}},
	})
	m.memberID, m.generation = joined.MemberID, joined.Generation
	switch {
	case errors.Is(err, kerr.MemberIDRequired):
		return m.joinWith(protocolType, protocol, metadata)
	case err != nil:
		return errName(err)
	}
	return fmt.Sprint(joined.Generation)
}

// sync returns the member's partitions. If it leads, it gives itself those named.
func (m *classicConsumer) sync(userData []byte, partitions ...int32) string {
	topics := []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: partitions}}
	own := (&kmsg.ConsumerMemberAssignment{Topics: topics, UserData: userData}).AppendTo(nil)
	synced, err := m.groups.Sync(m.t.Context(), group.SyncRequest{Identity: m.identity(), Assignments: map[string][]byte{m.memberID: own}})
	var got kmsg.ConsumerMemberAssignment
	if err != nil || got.ReadFrom(synced.Assignment) != nil {
		return errName(err)
	}
	return fmt.Sprint(got.Topics)
}

func (m *classicConsumer) heartbeat() string {
	return errName(m.groups.Heartbeat(m.t.Context(), m.identity()))
}

// classicOwner starts a classic group whose one member has both partitions in generation 1.
func (g *testGroup) classicOwner() *classicConsumer {
	m := &classicConsumer{testGroup: g}
	m.join()
	g.want("the classic member's assignment", m.sync(nil, 0, 1), "[{t [0 1]}]")
	return m
}
