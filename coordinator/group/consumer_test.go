package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group"
)

func TestConsumerHeartbeatRefusals(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		for name, tc := range map[string]struct {
			epoch int32
			edit  func(*consumerHeartbeat)
			want  *kerr.Error
		}{
			"no member id":            {0, func(b *consumerHeartbeat) { b.MemberID = " " }, kerr.InvalidRequest},
			"a member id too long":    {0, func(b *consumerHeartbeat) { b.MemberID = strings.Repeat("x", 1<<15) }, kerr.InvalidRequest},
			"no group id":             {0, func(b *consumerHeartbeat) { b.Group = "" }, kerr.InvalidRequest},
			"an empty instance id":    {0, asInstance(""), kerr.InvalidRequest},
			"no rebalance timeout":    {0, func(b *consumerHeartbeat) { b.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
			"no subscription":         {0, func(b *consumerHeartbeat) { b.SubscribedTopicNames = nil }, kerr.InvalidRequest},
			"joining with partitions": {0, g.owning(0), kerr.InvalidRequest},
			"away but not static":     {-2, g.owning(), kerr.InvalidRequest},
			"epoch -3":                {-3, asInstance("i"), kerr.InvalidRequest},
			"an unknown assignor":     {0, func(b *consumerHeartbeat) { b.ServerAssignor = new("sticky") }, kerr.UnsupportedAssignor},
			"a broken pattern":        {0, byPattern("a)|(b"), kerr.InvalidRegularExpression},
			"a pattern beyond RE2":    {0, byPattern("(?!a).*"), kerr.InvalidRegularExpression},
			"a pattern that unfolds":  {0, byPattern(strings.Repeat("a{1000}", 9)), kerr.InvalidRegularExpression},
			"staying in no group":     {1, g.owning(), kerr.GroupIDNotFound},
			"leaving no group":        {-1, g.owning(), kerr.GroupIDNotFound},
		} {
			g.want(name, g.beat("a", tc.epoch, tc.edit), tc.want.Message)
		}
		g.want("the group after all that", g.listed(), "absent")

		joined, err := g.rawBeat(group.Client{}, "", 0, func(b *consumerHeartbeat) { b.Version = 0 })
		wantErr(t, "version 0 without an id", err, nil)
		id := joined.MemberID
		g.want("the id made up for version 0", g.beat(id, 2), "2")
		g.want("a stranger", g.beat("z", 2), "UNKNOWN_MEMBER_ID")
		g.want("an epoch to come", g.beat(id, 3), "FENCED_MEMBER_EPOCH")
		g.want("an epoch that never was", g.beat(id, 1, g.owning()), "FENCED_MEMBER_EPOCH")
	})
}

func TestAPartitionMovesOnlyOnceItIsRevoked(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.contend()
		g.want("a says nothing", g.beat("a", 2), "2")
		g.want("a still owns both", g.beat("a", 2, g.owning(0, 1)), "2")
		g.want("b waits", g.beat("b", 3), "3")
		g.want("meanwhile", g.listed(), "consumer Reconciling")
		g.want("a has revoked", g.beat("a", 2, g.owning(0)), "3")
		g.want("a missed that answer", g.beat("a", 2, g.owning(0)), "3 {t[0]}")
		g.want("the old epoch with a lost partition", g.beat("a", 2, g.owning(0, 1)), "FENCED_MEMBER_EPOCH")
		g.want("b takes over", g.beat("b", 3), "3 {t[1]}")
		g.want("at last", g.listed(), "consumer Stable")

		before := len(g.log())
		g.want("a steady heartbeat", g.beat("a", 3, g.owning(0)), "3")
		equal(t, "the records that it wrote", len(g.log())-before, 0)

		g.want("b leaves", g.beat("b", -1), "-1")
		g.want("until the next heartbeat", g.listed(), "consumer Assigning")
		g.want("a gets it back", g.beat("a", 3), "4 {t[0 1]}")
		g.want("a leaves", g.beat("a", -1), "-1")
		g.want("in the end", g.listed(), "consumer Empty")
	})
}

func TestAMemberThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.contend()
		time.Sleep(20*time.Second - time.Millisecond)
		g.want("a, just in time", g.beat("a", 2), "2")
		g.want("b, just before", g.beat("b", 3), "3")
		time.Sleep(2 * time.Millisecond)
		g.want("a, too late", g.beat("a", 2, g.owning(0)), "UNKNOWN_MEMBER_ID")
		g.want("b, just after", g.beat("b", 3), "4 {t[0 1]}")
	})
}

func TestAGroupsOwnTimingHolds(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.broker.Apply(&metadata.GroupOverrides{Group: "g", Overrides: config.Overrides{"consumer.session.timeout.ms": "50000"}})
		g.split()
		time.Sleep(50*time.Second - time.Millisecond)
		g.want("just before b's session ends", g.beat("a", 3), "3")
		time.Sleep(2 * time.Millisecond)
		g.want("just after", g.beat("a", 3), "4 {t[0 1]}")
	})
}

func TestAMemberIsRemovedOnceThatCanBeStored(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.beat("a", 0)
		accept := g.broker.RefuseAppends(metadata.OffsetsTopic)
		time.Sleep(time.Minute)
		g.want("after its session, while appends fail", g.listed(), "consumer Stable")
		accept()
		time.Sleep(2 * time.Second)
		g.want("once they succeed", g.listed(), "consumer Empty")
	})
}

func TestAStaticMemberKeepsItsPlace(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		i := asInstance("i")
		g.want("a joins", g.beat("a", 0, i), "2 {t[0 1]}")
		g.want("a missed that answer", g.beat("a", 0, i), "2 {t[0 1]}")
		g.want("a twin joins", g.beat("b", 0, i), "UNRELEASED_INSTANCE_ID")
		g.want("the group is full", g.beat("c", 0), "GROUP_MAX_SIZE_REACHED")
		g.want("a goes away", g.beat("a", -2, i), "-2")
		g.want("a carries on regardless", g.beat("a", 2, i), "FENCED_MEMBER_EPOCH")
		g.reload()
		g.want("b returns in its place", g.beat("b", 0, i), "2 {t[0 1]}")
		g.want("a is fenced", g.beat("a", 2, i), "FENCED_INSTANCE_ID")
		g.want("b goes away", g.beat("b", -2, i), "-2")
		time.Sleep(46 * time.Second)
		g.want("once its session has ended", g.beat("b", -2, i), "UNKNOWN_MEMBER_ID")
		g.want("there is room", g.beat("c", 0), "4 {t[0 1]}")
	}, "group.consumer.max.size=1")
}

func TestAssignmentsFollowTheTopics(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.want("a joins", g.beat("a", 0, byPattern("t|t[0-9]")), "2 {t[0 1]}")
		g.broker.CreateTopic("t10", 1)
		g.broker.CreateTopic("at", 1)
		g.want("names that match only in part", g.beat("a", 2), "2")
		g.broker.CreateTopic("t1", 1)
		g.want("a new topic", g.beat("a", 2), "3 {t1[0] t[0 1]}")
		g.broker.CreateTopic("t", 3)
		g.want("a grown topic", g.beat("a", 3), "4 {t1[0] t[0 1 2]}")
		g.deleteTopic("t1")
		g.want("a deleted topic", g.beat("a", 4), "4 {t[0 1 2]}")
		g.want("revoked", g.beat("a", 4, g.owning(0, 1, 2)), "5")
		byName := func(b *consumerHeartbeat) { b.SubscribedTopicNames = []string{"at", "later"} }
		g.want("from the pattern to a name", g.beat("a", 5, g.owning(), byPattern(""), byName), "6 {at[0]}")
		g.broker.CreateTopic("later", 1)
		g.want("a name that comes to exist", g.beat("a", 6), "7 {at[0] later[0]}")
	})
}

func TestAGroupHasALimitedNumberOfPatterns(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		for i := range 64 {
			g.want("within the limit", g.beat(fmt.Sprint(i), 0, byPattern(fmt.Sprint("x", i))), fmt.Sprint(i+2, " {}"))
		}
		g.want("one more", g.beat("a", 0, byPattern("y")), "INVALID_REGULAR_EXPRESSION")
		g.want("one that is in use", g.beat("a", 0, byPattern("x0")), "66 {}")
	})
}

func TestOffsetsAreGuardedByMemberEpochs(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.contend()
		g.want("while revoking", g.commitAs(9, "a", 2, 1), "no error")
		g.beat("a", 2, g.owning(0))
		g.beat("b", 3)
		g.reload()
		g.want("the present epoch", g.commitAs(9, "a", 3, 0), "no error")
		g.want("an earlier epoch, for a partition held since", g.commitAs(9, "a", 2, 0), "no error")
		g.want("an epoch before it was assigned", g.commitAs(9, "b", 2, 1), "STALE_MEMBER_EPOCH")
		g.want("an earlier epoch, for a lost partition", g.commitAs(9, "a", 2, 1), "STALE_MEMBER_EPOCH")
		g.want("an epoch to come", g.commitAs(9, "a", 4, 0), "STALE_MEMBER_EPOCH")
		g.want("a version without epochs", g.commitAs(8, "a", 3, 0), "UNSUPPORTED_VERSION")
		g.want("from outside", g.commitAs(9, "", -1, 0), "UNKNOWN_MEMBER_ID")

		g.want("a fetch by a member", g.fetchAs(new("a"), 3), "7")
		g.want("a fetch from outside", g.fetchAs(nil, -1), "7")
		g.want("a fetch in an earlier epoch", g.fetchAs(new("a"), 2), "STALE_MEMBER_EPOCH")
		g.want("a fetch by a stranger", g.fetchAs(new("z"), 3), "UNKNOWN_MEMBER_ID")

		inTransaction := func(member string, epoch, partition int32) string {
			return errName(g.member(member, epoch).transaction(1).offer(partition, 7))
		}
		g.want("a transaction, for a partition held since", inTransaction("a", 2, 0), "no error")
		g.want("a transaction, for a lost partition", inTransaction("a", 2, 1), "ILLEGAL_GENERATION")
		g.want("a transaction that names no member", inTransaction("", -1, 1), "no error")
	})
}

func TestANewCoordinatorCarriesOnARevocation(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.contend()
		g.reload()
		g.want("b still waits", g.beat("b", 3), "3")
		g.want("a is still known", g.beat("a", 2), "2")
		time.Sleep(21 * time.Second)
		g.want("a's time has run out", g.beat("b", 3), "4 {t[0 1]}")
	})
}

func TestAConsumerGroupLoadsFromACompactedLog(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.compactEagerly()
		g.split()
		g.beat("gone", 0)
		g.beat("gone", -1)
		g.want("b moves on, and a does not", g.beat("b", 3), "5")
		time.Sleep(2 * time.Second)
		g.commitAs(9, "b", 5, 1)
		before := len(g.log())
		time.Sleep(30 * time.Second)
		if after := len(g.log()); after >= before/2 {
			t.Fatalf("%d of %d records are left", after, before)
		}
		g.reload()
		g.want("a moves on", g.beat("a", 3), "5")
	})
}

func TestTargetsNeedNotFitIntoOneBatch(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		g.configureLog(config.Overrides{"max.message.bytes": "400"})
		for i := range 20 {
			g.beat(fmt.Sprint(i), 0, byPattern("wide"))
		}
		g.broker.CreateTopic("wide", 20)
		g.want("the first to notice", g.beat("0", 2), "22 {wide[0]}")
		g.want("the last", g.beat("9", 11), "22 {wide[19]}")
		g.want("a subscription that cannot fit", g.beat("a", 0, byPattern(strings.Repeat("x", 400))), "UNKNOWN_SERVER_ERROR")
	})
}
