package handlers_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

const (
	classicSession   = 10 * time.Second
	classicRebalance = 30 * time.Second
)

// groupLayout has one shard, so that every group has the same coordinator.
func groupLayout(base sim.Layout, settings ...string) sim.Layout {
	base.Settings = append([]string{"offsets.topic.num.partitions=1"}, settings...)
	return base
}

// testGroup sends a group's requests to its coordinator.
type testGroup struct {
	t  *testing.T
	c  *sim.Cluster
	m  *sim.Machine
	id string
	// topic is "t", with two partitions.
	topic topic
}

// runGroup runs a test with the group "g".
func runGroup(t *testing.T, layout sim.Layout, test func(t *testing.T, g *testGroup)) {
	t.Helper()
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		made := createTopics(c.Node(1), 7, counted("t", 2, int16(layout.Brokers)))[0]
		g := &testGroup{t: t, c: c, id: "g", topic: topic{"t", made.TopicID}}
		g.locate()
		test(t, g)
	})
}

// locate waits until a running broker coordinates the group.
func (g *testGroup) locate() {
	g.c.Eventually(func() error {
		found := sim.Ask[*kmsg.FindCoordinatorResponse](g.c.AnyBroker(), &kmsg.FindCoordinatorRequest{CoordinatorKey: g.id})
		for _, g.m = range g.c.Brokers() {
			if int32(g.m.ID) == found.NodeID && g.m.Running() {
				return kerr.ErrorForCode(g.describe(5).ErrorCode)
			}
		}
		return errors.New("the group has no coordinator")
	})
}

// failOver kills the coordinator, and starts it again once another has taken over.
func (g *testGroup) failOver() {
	old := g.m
	old.Kill()
	g.locate()
	old.Start()
	g.c.AwaitReady()
}

// bystander returns the group as a client sees it that asks the wrong broker.
func (g *testGroup) bystander() *testGroup {
	other := *g
	other.m = g.c.Node(g.m.ID%3 + 1)
	return &other
}

// named returns another group of the same coordinator.
func (g *testGroup) named(format string, args ...any) *testGroup {
	other := *g
	other.id = fmt.Sprintf(format, args...)
	return &other
}

func (g *testGroup) describe(version int16) kmsg.DescribeGroupsResponseGroup {
	req := &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{g.id}, IncludeAuthorizedOperations: true}
	return sim.Ask[*kmsg.DescribeGroupsResponse](g.m, req).Groups[0]
}

// wantState checks the group's state and size, given as in "Stable 2".
func (g *testGroup) wantState(when, want string) {
	g.t.Helper()
	d := g.describe(5)
	equal(g.t, when, fmt.Sprintf("%s %d", d.State, len(d.Members)), want)
}

// testMember is a member of a classic group, or with generation -1 a client outside it.
type testMember struct {
	*testGroup
	memberID     string
	instance     *string
	generation   int32
	protocolType string
	protocols    []string
	subscription []byte
}

func (g *testGroup) outsider() *testMember {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)
	return &testMember{testGroup: g, generation: -1, protocolType: "consumer", protocols: []string{"range"}, subscription: subscription}
}

func (g *testGroup) static(instance string) *testMember {
	m := g.outsider()
	m.instance = &instance
	return m
}

// stable has members form a generation, which the first leads, each assigned its own id.
func (g *testGroup) stable(members ...*testMember) {
	g.t.Helper()
	g.form(members...)
	for _, m := range members {
		wantCode(g.t, "syncing", m.sync(5, members...).ErrorCode, nil)
	}
}

// form has members join a group that they alone make up, and stops short of the assignment.
func (g *testGroup) form(members ...*testMember) {
	g.t.Helper()
	if members[0].memberID == "" {
		wantCode(g.t, "the first join", members[0].join(members[0].oneStep()).ErrorCode, nil)
		if len(members) == 1 {
			return
		}
	}
	var joins []func() *kmsg.JoinGroupResponse
	for _, m := range slices.Backward(members) {
		joins = append(joins, m.startJoin(m.oneStep()))
	}
	for _, joined := range joins {
		wantCode(g.t, "joining", joined().ErrorCode, nil)
	}
}

// oneStep is a version of JoinGroup at which the member gets in with one request.
func (m *testMember) oneStep() int16 {
	if m.instance != nil {
		return 9
	}
	return 3
}

// startCall sends a request that may wait, and returns once the broker has done what it can with it.
func startCall[R kmsg.Response](g *testGroup, req kmsg.Request) func() R {
	var (
		resp R
		err  error
		done sync.WaitGroup
		m    = g.m
	)
	done.Go(func() { resp, err = sim.Try[R](m, req, 5*time.Minute) })
	synctest.Wait()
	return func() R {
		g.t.Helper()
		done.Wait()
		if err != nil {
			g.t.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), err)
		}
		return resp
	}
}

func (m *testMember) joinRequest(version int16) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: version, Group: m.id, MemberID: m.memberID, InstanceID: m.instance, ProtocolType: m.protocolType,
		SessionTimeoutMillis: int32(classicSession.Milliseconds()), RebalanceTimeoutMillis: int32(classicRebalance.Milliseconds()),
	}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: m.subscription})
	}
	return req
}

// startJoin returns a function that waits for the answer, and takes on its id and generation.
func (m *testMember) startJoin(version int16) func() *kmsg.JoinGroupResponse {
	answer := startCall[*kmsg.JoinGroupResponse](m.testGroup, m.joinRequest(version))
	return func() *kmsg.JoinGroupResponse {
		resp := answer()
		m.memberID = resp.MemberID
		if resp.ErrorCode == 0 {
			m.generation = resp.Generation
		}
		return resp
	}
}

func (m *testMember) join(version int16) *kmsg.JoinGroupResponse { return m.startJoin(version)() }

func (m *testMember) syncRequest(version int16, assigned ...*testMember) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Version: version, Group: m.id, MemberID: m.memberID, InstanceID: m.instance, Generation: m.generation,
		ProtocolType: &m.protocolType, Protocol: &m.protocols[0],
	}
	for _, to := range assigned {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: to.memberID, MemberAssignment: []byte(to.memberID)})
	}
	return req
}

func (m *testMember) startSync(version int16, assigned ...*testMember) func() *kmsg.SyncGroupResponse {
	return startCall[*kmsg.SyncGroupResponse](m.testGroup, m.syncRequest(version, assigned...))
}

func (m *testMember) sync(version int16, assigned ...*testMember) *kmsg.SyncGroupResponse {
	return m.startSync(version, assigned...)()
}

func (m *testMember) heartbeat(version int16) int16 {
	req := &kmsg.HeartbeatRequest{Version: version, Group: m.id, MemberID: m.memberID, InstanceID: m.instance, Generation: m.generation}
	return sim.Ask[*kmsg.HeartbeatResponse](m.m, req).ErrorCode
}

// stayFor keeps the member's session alive for a whole number of seconds.
func (m *testMember) stayFor(d time.Duration) {
	for ; d > 0; d -= 5 * time.Second {
		time.Sleep(min(d, 5*time.Second))
		m.heartbeat(4)
	}
}

func (m *testMember) leave(version int16) int16 {
	resp := sim.Ask[*kmsg.LeaveGroupResponse](m.m, &kmsg.LeaveGroupRequest{
		Version: version, Group: m.id, MemberID: m.memberID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.memberID, InstanceID: m.instance}},
	})
	if len(resp.Members) > 0 {
		return resp.Members[0].ErrorCode
	}
	return resp.ErrorCode
}

// with returns a copy of the member that claims something else.
func (m *testMember) with(change func(*testMember)) *testMember {
	other := *m
	change(&other)
	return &other
}

func (m *testMember) commitRequest(version int16, to topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: version, Group: m.id, MemberID: m.memberID, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: to.name, TopicID: to.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: -1},
		}}},
	}
}

// send returns the error code of each partition.
func (g *testGroup) send(req *kmsg.OffsetCommitRequest) (codes []int16) {
	for _, t := range sim.Ask[*kmsg.OffsetCommitResponse](g.m, req).Topics {
		for _, p := range t.Partitions {
			codes = append(codes, p.ErrorCode)
		}
	}
	return codes
}

// commit commits an offset for the first partition of a topic.
func (m *testMember) commit(to topic, offset int64) int16 {
	return m.send(m.commitRequest(9, to, 0, offset))[0]
}

// fetch returns the answer at any version as lines such as "t/0=7 epoch 3 note", or as the group's
// error. Without partitions it asks for all. Topics that come by id are "t" or "?".
func (g *testGroup) fetch(version int16, stable bool, of topic, partitions ...int32) (lines []string) {
	req := &kmsg.OffsetFetchRequest{Version: version, Group: g.id, RequireStable: stable, Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.id, MemberEpoch: -1}}}
	if partitions != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: of.name, Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: of.name, TopicID: of.id, Partitions: partitions}}
	}
	resp := sim.Ask[*kmsg.OffsetFetchResponse](g.m, req)
	show := func(name string, p kmsg.OffsetFetchResponseTopicPartition) {
		line := fmt.Sprintf("%s/%d=%d", name, p.Partition, p.Offset)
		if p.LeaderEpoch != -1 {
			line += fmt.Sprintf(" epoch %d", p.LeaderEpoch)
		}
		if p.ErrorCode != 0 {
			line += " " + kerr.TypedErrorForCode(p.ErrorCode).Message
		}
		lines = append(lines, strings.TrimSpace(line+" "+*p.Metadata))
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			show(t.Topic, p)
		}
	}
	for _, answer := range resp.Groups {
		resp.ErrorCode = answer.ErrorCode
		for _, t := range answer.Topics {
			name := since(version, 10, "?", t.Topic)
			if t.TopicID == g.topic.id {
				name = "t"
			}
			for _, p := range t.Partitions {
				show(name, kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	if resp.ErrorCode != 0 {
		lines = append(lines, kerr.TypedErrorForCode(resp.ErrorCode).Message)
	}
	return lines
}

func (g *testGroup) wantOffsets(when string, want ...string) {
	g.t.Helper()
	equal(g.t, when, g.fetch(9, false, topic{}), want)
}

func (g *testGroup) delete(version int16) int16 {
	return sim.Ask[*kmsg.DeleteGroupsResponse](g.m, &kmsg.DeleteGroupsRequest{Version: version, Groups: []string{g.id}}).Groups[0].ErrorCode
}
