package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

const noInitialDelay = "group.initial.rebalance.delay.ms=0"

// clientName is what a connection says of itself. With no software it sends no ApiVersions.
type clientName struct{ software, id string }

var kafkaPython = clientName{software: "kafka-python"}

// askFrom sends a request on a connection of its own.
func askFrom[R kmsg.Response](c *sim.Cluster, name clientName, req kmsg.Request) R {
	c.T.Helper()
	client := protocol.NewClient(c.Net.Host(sim.ClientHost), c.Node(1).Addr(), name.id)
	defer client.Close()
	if name.software != "" {
		hello := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: name.software, ClientSoftwareVersion: "1", NodeID: -1}
		if _, err := client.Do(c.T.Context(), hello); err != nil {
			c.T.Fatal(err)
		}
	}
	resp, err := client.Do(c.T.Context(), req)
	if err != nil {
		c.T.Fatal(err)
	}
	return resp.(R)
}

// joinAs takes on the answer's member id, and its generation if it has one.
func (m *testMember) joinAs(name clientName) int16 {
	resp := askFrom[*kmsg.JoinGroupResponse](m.c, name, m.joinRequest(7))
	m.memberID = resp.MemberID
	if resp.ErrorCode == 0 {
		m.generation = resp.Generation
	}
	return resp.ErrorCode
}

// assignAs has a leader assign to itself.
func (m *testMember) assignAs(name clientName, assignment []byte) int16 {
	req := m.syncRequest(5, m)
	req.GroupAssignment[0].MemberAssignment = assignment
	return askFrom[*kmsg.SyncGroupResponse](m.c, name, req).ErrorCode
}

func assignmentOf(partitions ...int32) []byte {
	topics := []kmsg.ConsumerMemberAssignmentTopic{{Topic: "unknown"}, {Topic: "t", Partitions: partitions}}
	return (&kmsg.ConsumerMemberAssignment{Topics: topics}).AppendTo(nil)
}

func TestKafkaPythonIsSentBackOnceWhenItJoinsAgain(t *testing.T) {
	for name, sentBack := range map[clientName]bool{
		kafkaPython:                 true,
		{id: "kafka-python-3.0.13"}: true,
		{id: "kafka-python-2.0.2"}:  false,
		{software: "apache-kafka-java", id: "kafka-python-3.0.13"}: false,
		{id: "kafkajs"}: false,
	} {
		t.Run(name.software+" "+name.id, func(t *testing.T) {
			runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
				m := g.outsider()
				wantCode(t, "asking for an id", m.joinAs(name), kerr.MemberIDRequired)
				wantCode(t, "the first join", m.joinAs(name), nil)
				id := m.memberID
				for generation := int32(2); generation <= 3; generation++ {
					wantCode(t, "assigning", m.assignAs(name, assignmentOf(0)), nil)
					time.Sleep(classicSession - time.Second)
					if sentBack {
						wantCode(t, "joining again", m.joinAs(name), kerr.MemberIDRequired)
						time.Sleep(classicSession - time.Second)
						g.wantState("meanwhile", "Stable 1")
					}
					equal(t, "the wait", timed(func() { wantCode(t, "the join that counts", m.joinAs(name), nil) }), 0)
					wantCode(t, "repeating it", m.joinAs(name), nil)
					equal(t, "the member id", m.memberID, id)
					equal(t, "the generation", m.generation, generation)
				}
			})
		})
	}
}

func TestKafkaPythonAssignsAgainIfItKnewNoPartitions(t *testing.T) {
	nothing := new(kmsg.ConsumerMemberAssignment).AppendTo(nil)
	for name, tc := range map[string]struct {
		client     clientName
		settings   []string
		age        time.Duration
		assignment []byte
		refused    bool
	}{
		"no topics":                 {client: kafkaPython, assignment: nothing, refused: true},
		"topics without partitions": {client: kafkaPython, assignment: assignmentOf(), refused: true},
		"just within three seconds": {client: kafkaPython, assignment: nothing, age: 3*time.Second - time.Millisecond, refused: true},
		"after three seconds":       {client: kafkaPython, assignment: nothing, age: 3 * time.Second},
		"a partition":               {client: kafkaPython, assignment: assignmentOf(1)},
		"bytes of another kind":     {client: kafkaPython, assignment: []byte("other")},
		"with a delay that is set":  {client: kafkaPython, assignment: nothing, settings: []string{noInitialDelay}},
		"another client":            {client: clientName{software: "kgo"}, assignment: nothing},
	} {
		t.Run(name, func(t *testing.T) {
			runGroup(t, groupLayout(oneBroker, tc.settings...), func(t *testing.T, g *testGroup) {
				m := g.outsider()
				g.form(m)
				time.Sleep(tc.age)
				if tc.refused {
					took := timed(func() {
						wantCode(t, "assigning nothing", m.assignAs(tc.client, tc.assignment), kerr.RebalanceInProgress)
					})
					equal(t, "the pause", took, 110*time.Millisecond)
					equal(t, "the generation of the next join", m.join(7).Generation, 1)
					tc.assignment = assignmentOf(0, 1)
				}
				equal(t, "the wait", timed(func() { wantCode(t, "assigning", m.assignAs(tc.client, tc.assignment), nil) }), 0)
				g.wantState("in the end", "Stable 1")
			})
		})
	}
}

func TestLeaderThatMustAssignAgainKeepsItsPlace(t *testing.T) {
	runGroup(t, groupLayout(oneBroker, "group.min.session.timeout.ms=500"), func(t *testing.T, g *testGroup) {
		m := g.outsider()
		req := m.joinRequest(3)
		req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = 500, 500
		joined := sim.Ask[*kmsg.JoinGroupResponse](g.m, req)
		m.memberID, m.generation = joined.MemberID, joined.Generation
		for range 28 { // pauses of 110 ms in 3 s
			wantCode(t, "assigning nothing", m.assignAs(kafkaPython, assignmentOf()), kerr.RebalanceInProgress)
		}
		wantCode(t, "once the group is not new", m.assignAs(kafkaPython, assignmentOf()), nil)
	})
}

func TestLibrdkafkaLearnsLateOfWhatItsNewSubscriptionRevokes(t *testing.T) {
	const pause = 130 * time.Millisecond
	to := func(topics ...string) func(*consumerBeat) {
		return func(b *consumerBeat) { b.SubscribedTopicNames = topics }
	}
	shortInterval := []string{"group.consumer.min.heartbeat.interval.ms=100", "group.consumer.heartbeat.interval.ms=100"}
	for name, tc := range map[string]struct {
		software string
		settings []string
		// rival is set if another member joins first.
		rival  bool
		change func(*consumerBeat)
		want   time.Duration
	}{
		"another topic":        {software: "librdkafka", change: to("u"), want: pause},
		"a pattern":            {software: "librdkafka", change: byPattern("u"), rival: true, want: pause},
		"from Python":          {software: "confluent-kafka-python", change: to("u"), want: pause},
		"from Rust":            {software: "rust-rdkafka", change: to("u"), want: pause},
		"from Ruby":            {software: "karafka", change: to("u"), want: pause},
		"a short interval":     {software: "librdkafka", change: to("u"), settings: shortInterval, want: 50 * time.Millisecond},
		"one more topic":       {software: "librdkafka", change: to("t", "u")},
		"a rival's revocation": {software: "librdkafka", change: to(), rival: true},
		"from Java":            {software: "apache-kafka-java", change: to("u")},
		"joining anew": {software: "librdkafka", change: func(b *consumerBeat) {
			b.MemberEpoch, b.RebalanceTimeoutMillis = 0, 20_000
			b.SubscribedTopicNames, b.Topics = []string{"u"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runConsumerStory(t, oneBroker, func(s *consumerStory) {
				s.create("u", 1)
				s.want("a joins", s.beat("a", 0), "2 {t[0 1]}")
				if tc.rival {
					s.want("b joins", s.beat("b", 0), "3 {}")
				}
				req := &consumerBeat{Version: 1, Group: "g", MemberID: "a", MemberEpoch: 2, RebalanceTimeoutMillis: -1}
				tc.change(req)
				var resp *kmsg.ConsumerGroupHeartbeatResponse
				took := timed(func() {
					resp = askFrom[*kmsg.ConsumerGroupHeartbeatResponse](s.c, clientName{software: tc.software}, req)
				})
				equal(s.t, "the pause", took, tc.want)
				equal(s.t, "whether an assignment came", resp.Assignment != nil, true)
			}, tc.settings...)
		})
	}
}

func TestLibrdkafkaIsFencedForAJoinThatLacksItsFields(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.coordinator()
		req := &consumerBeat{Version: 1, Group: "g", MemberID: "a", RebalanceTimeoutMillis: -1, SubscribedTopicNames: []string{"t"}}
		answer := func(software string) int16 {
			return askFrom[*kmsg.ConsumerGroupHeartbeatResponse](s.c, clientName{software: software}, req).ErrorCode
		}
		wantCode(s.t, "librdkafka", answer("librdkafka"), kerr.FencedMemberEpoch)
		wantCode(s.t, "another client", answer("kgo"), kerr.InvalidRequest)
		req.RebalanceTimeoutMillis, req.Topics = 20_000, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		wantCode(s.t, "the full request", answer("librdkafka"), nil)
	})
}
