package group_test

import (
	"slices"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
)

const (
	classicSession   = 10 * time.Second
	classicRebalance = 30 * time.Second
	noInitialDelay   = "group.initial.rebalance.delay.ms=0"
)

// testMember is a member of a classic group, or with generation -1 a client outside it.
type testMember struct {
	*testGroup
	memberID, instanceID string
	generation           int32
	protocolType         string
	protocols            []string
	subscription         []byte
}

func (g *testGroup) outsider() *testMember {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)
	return &testMember{testGroup: g, generation: -1, protocolType: "consumer", protocols: []string{"range"}, subscription: subscription}
}

func (g *testGroup) static(instanceID string) *testMember {
	return g.outsider().with(func(m *testMember) { m.instanceID = instanceID })
}

// with returns a copy of the member that claims something else.
func (m *testMember) with(change func(*testMember)) *testMember {
	other := *m
	change(&other)
	return &other
}

// stable has members form a generation, which the first leads, each assigned its own id.
func (g *testGroup) stable(members ...*testMember) {
	g.t.Helper()
	g.form(members...)
	for _, m := range members {
		wantErr(g.t, "syncing", m.sync(members...).err, nil)
	}
}

// form has members join a group that they alone make up, and stops short of the assignment.
func (g *testGroup) form(members ...*testMember) {
	g.t.Helper()
	const withoutIDRound = 3
	if members[0].memberID == "" {
		wantErr(g.t, "the first join", members[0].join(withoutIDRound).err, nil)
		if len(members) == 1 {
			return
		}
	}
	var joins []func() joinAnswer
	for _, m := range slices.Backward(members) {
		joins = append(joins, m.startJoin(withoutIDRound))
	}
	for _, joined := range joins {
		wantErr(g.t, "joining", joined().err, nil)
	}
}

// start makes a call that may wait. It returns once the coordinator has done what it can, with a function that awaits the answer.
func start[T any](call func() T) func() T {
	answer := make(chan T, 1)
	go func() { answer <- call() }()
	synctest.Wait()
	return func() T { return <-answer }
}

func (m *testMember) identity() group.Identity {
	return group.Identity{Group: m.id, MemberID: m.memberID, InstanceID: m.instanceID, Generation: m.generation}
}

type joinAnswer struct {
	group.Joined
	err error
}

func (m *testMember) joinRequest(version int16) group.JoinRequest {
	req := group.JoinRequest{
		Identity: m.identity(), Version: version, ProtocolType: m.protocolType,
		SessionTimeout: classicSession, RebalanceTimeout: classicRebalance,
	}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, group.Protocol{Name: name, Metadata: m.subscription})
	}
	return req
}

// startJoin returns a function that waits for the answer, and takes on its id and generation.
func (m *testMember) startJoin(version int16) func() joinAnswer {
	req := m.joinRequest(version)
	await := start(func() (a joinAnswer) {
		a.Joined, a.err = m.groups.Join(m.t.Context(), req)
		return a
	})
	return func() joinAnswer {
		a := await()
		m.memberID = a.MemberID
		if a.err == nil {
			m.generation = a.Generation
		}
		return a
	}
}

func (m *testMember) join(version int16) joinAnswer { return m.startJoin(version)() }

type syncAnswer struct {
	group.Synced
	err error
}

// syncRequest assigns its own id to each of the given members.
func (m *testMember) syncRequest(assigned ...*testMember) group.SyncRequest {
	req := group.SyncRequest{Identity: m.identity(), ProtocolType: &m.protocolType, Protocol: &m.protocols[0]}
	req.Assignments = map[string][]byte{}
	for _, to := range assigned {
		req.Assignments[to.memberID] = []byte(to.memberID)
	}
	return req
}

func (m *testMember) startSync(assigned ...*testMember) func() syncAnswer {
	req := m.syncRequest(assigned...)
	return start(func() (a syncAnswer) {
		a.Synced, a.err = m.groups.Sync(m.t.Context(), req)
		return a
	})
}

func (m *testMember) sync(assigned ...*testMember) syncAnswer { return m.startSync(assigned...)() }

func (m *testMember) heartbeat() error { return m.groups.Heartbeat(m.t.Context(), m.identity()) }

// stayFor keeps the member's session alive.
func (m *testMember) stayFor(d time.Duration) {
	for ; d > 0; d -= 5 * time.Second {
		time.Sleep(min(d, 5*time.Second))
		_ = m.heartbeat() // It renews the session even if it calls for a rebalance.
	}
}

func (m *testMember) leave() {
	m.t.Helper()
	errs, err := m.groups.Leave(m.t.Context(), m.id, []group.Leaver{{MemberID: m.memberID, InstanceID: m.instanceID}})
	wantErr(m.t, "leaving", err, nil)
	equal(m.t, "the leaver's answer", errs, []error{nil})
}

func (m *testMember) commitRequest(topic string, partition int32, offset int64) group.CommitRequest {
	target := group.Target{Partition: group.Partition{Topic: topic, Index: partition}}
	return group.CommitRequest{
		Committer: group.Committer{Identity: m.identity(), Version: 9}, RetentionMillis: -1,
		Offsets: []group.Offset{{Target: target, Position: group.Position{Offset: offset, LeaderEpoch: -1}}},
	}
}

// commit commits an offset for the first partition of a topic.
func (m *testMember) commit(topic string, offset int64) error {
	return m.send(m.commitRequest(topic, 0, offset))
}

func (m *testMember) mustCommit(topic string, offset int64) {
	m.t.Helper()
	wantErr(m.t, "committing", m.commit(topic, offset), nil)
}
