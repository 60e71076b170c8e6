package handlers_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

func TestWhoMayCommitWhen(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		wantCode(t, "before the assignment", a.commit(g.topic, 1), kerr.RebalanceInProgress)
		a.sync(5)
		wantCode(t, "stable", a.commit(g.topic, 2), nil)
		b.leave(5)
		wantCode(t, "while joins are collected", a.commit(g.topic, 3), nil)
		wantCode(t, "an outsider", g.outsider().commit(g.topic, 4), kerr.UnknownMemberID)
		wantCode(t, "a member that left", b.commit(g.topic, 5), kerr.UnknownMemberID)
		wantCode(t, "an old generation", a.with(func(m *testMember) { m.generation-- }).commit(g.topic, 6), kerr.IllegalGeneration)
		wantCode(t, "at another broker", g.bystander().outsider().commit(g.topic, 7), kerr.NotCoordinator)
		g.wantOffsets("after them all", "t/0=3")
		a.leave(5)
		wantCode(t, "an outsider, once the group is empty", g.outsider().commit(g.topic, 8), nil)
	})
}

func TestOffsetCommitLimits(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		wantCode(t, "an endless group id", g.named("%32768s", "").outsider().commit(g.topic, 1), kerr.InvalidGroupID)
		longest := g.named("%32767s", "")
		for _, n := range []int{40, 4000} { // above max.message.bytes, and far above
			req := longest.outsider().commitRequest(9, g.topic, 0, 1)
			req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, n)
			wantCode(t, "too large a commit", g.send(req)[0], kerr.InvalidCommitOffsetSize)
		}
		wantCode(t, "the longest group id", longest.outsider().commit(g.topic, 2), nil)
		g.restart()
		longest.wantOffsets("after a restart", "t/0=2")
	})
}

// wantNothingStored checks that the log holds nothing of the group. An empty one lingers in memory, so
// it asks a new coordinator, which it keeps from cleaning up.
func (g *testGroup) wantNothingStored(what string) {
	g.t.Helper()
	g.refuseAppends(true)
	g.restart()
	g.wantState(what, "Dead 0")
	g.refuseAppends(false)
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		m := g.outsider()
		m.commit(g.topic, 5)
		deleteNamed(g.m, 5, "t")
		g.wantNothingStored("a group of nothing but those offsets")

		m.commit(newTopic(t, g.m, "t", 1), 6)
		g.refuseAppends(true)
		deleteNamed(g.m, 5, "t")
		again := newTopic(t, g.m, "t", 1)
		g.wantState("while they cannot be removed", "Empty 0")
		g.wantOffsets("all that a new topic of the name inherits")
		equal(t, "asked for by name", g.fetch(5, false, again, 0), []string{"t/0=-1"})
		g.refuseAppends(false)
		time.Sleep(2 * time.Second)
		g.wantNothingStored("once they can")
	})
}

func TestRemovalLargerThanABatch(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, base *testGroup) {
		g, wide := base.named("%30000s", ""), newTopic(t, base.m, "wide", 40)
		for p := range int32(40) {
			wantCode(t, "committing", g.send(g.outsider().commitRequest(9, wide, p, 1))[0], nil)
		}
		deleteNamed(g.m, 5, "wide")
		g.wantNothingStored("after 1.2 MB of tombstones")
	})
}

func TestOffsetsExpire(t *testing.T) {
	layout := groupLayout(oneBroker, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=1000")
	runGroup(t, layout, func(t *testing.T, g *testGroup) {
		simple, chosen, connect, m := g.named("simple"), g.named("chosen"), g.named("connect"), g.outsider()
		worker := connect.outsider()
		worker.protocolType = "connect"
		g.stable(m)
		connect.stable(worker)
		pass := func(d time.Duration) {
			var both sync.WaitGroup
			both.Go(func() { worker.stayFor(d) })
			m.stayFor(d)
			both.Wait()
		}
		m.commit(g.topic, 1)
		m.commit(newTopic(t, g.m, "unread", 1), 2)
		simple.outsider().commit(g.topic, 3)
		worker.commit(g.topic, 4)
		req := chosen.outsider().commitRequest(2, g.topic, 0, 5)
		req.RetentionTimeMillis = 90_000
		g.send(req)

		pass(58 * time.Second)
		g.wantOffsets("within the retention", "t/0=1", "unread/0=2")
		simple.wantOffsets("without members, within it", "t/0=3")
		pass(4 * time.Second)
		g.wantOffsets("past it", "t/0=1")
		simple.wantState("without members, past it", "Dead 0")
		connect.wantOffsets("with members that are not consumers", "t/0=4")

		m.leave(5)
		g.restart()
		pass(20 * time.Second)
		chosen.wantOffsets("within the client's own retention", "t/0=5")
		pass(30 * time.Second)
		chosen.wantOffsets("past that")
		g.wantOffsets("within the retention since the group emptied", "t/0=1")
		pass(12 * time.Second)
		g.wantState("past it", "Dead 0")
	})
}

func TestGroupsAndOffsetsSurviveCompaction(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		m, gone := g.outsider(), g.named("gone")
		g.configure("segment.ms", "1000")
		g.configure("min.cleanable.dirty.ratio", "0")
		gone.outsider().commit(g.topic, 1)
		gone.delete(2)
		g.stable(m)
		for offset := range int64(50) {
			m.commit(g.topic, offset)
			m.stayFor(time.Second)
		}
		g.c.Eventually(func() error {
			m.stayFor(time.Second)
			if batches, err := g.m.Batches("__consumer_offsets", 0); err != nil || len(batches) > 10 {
				return errors.Join(err, fmt.Errorf("%d batches are left", len(batches)))
			}
			return nil
		})
		g.restart()
		g.wantOffsets("the offsets", "t/0=49")
		equal(t, "the assignment", string(m.sync(5).MemberAssignment), m.memberID)
		gone.wantState("the deleted group", "Dead 0")
	})
}
