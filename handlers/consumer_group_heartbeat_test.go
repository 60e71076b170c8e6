package handlers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestConsumerHeartbeatRefusals(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		for name, tc := range map[string]struct {
			epoch int32
			edit  func(*consumerBeat)
			want  *kerr.Error
		}{
			"no member id":            {0, func(b *consumerBeat) { b.MemberID = " " }, kerr.InvalidRequest},
			"a member id too long":    {0, func(b *consumerBeat) { b.MemberID = strings.Repeat("x", 1<<15) }, kerr.InvalidRequest},
			"no group id":             {0, func(b *consumerBeat) { b.Group = "" }, kerr.InvalidRequest},
			"an empty instance id":    {0, asInstance(""), kerr.InvalidRequest},
			"no rebalance timeout":    {0, func(b *consumerBeat) { b.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
			"no subscription":         {0, func(b *consumerBeat) { b.SubscribedTopicNames = nil }, kerr.InvalidRequest},
			"joining with partitions": {0, s.owning(0), kerr.InvalidRequest},
			"away but not static":     {-2, s.owning(), kerr.InvalidRequest},
			"epoch -3":                {-3, asInstance("i"), kerr.InvalidRequest},
			"an unknown assignor":     {0, func(b *consumerBeat) { b.ServerAssignor = new("sticky") }, kerr.UnsupportedAssignor},
			"a broken pattern":        {0, byPattern("a)|(b"), kerr.InvalidRegularExpression},
			"a pattern beyond RE2":    {0, byPattern("(?!a).*"), kerr.InvalidRegularExpression},
			"a pattern that unfolds":  {0, byPattern(strings.Repeat("a{1000}", 9)), kerr.InvalidRegularExpression},
			"staying in no group":     {1, s.owning(), kerr.GroupIDNotFound},
			"leaving no group":        {-1, s.owning(), kerr.GroupIDNotFound},
		} {
			s.want(name, s.beat("a", tc.epoch, tc.edit), tc.want.Message)
		}
		s.want("the group after all that", s.listed(), "absent")

		id := *s.rawBeat("", 0, func(b *consumerBeat) { b.Version = 0 }).MemberID
		s.want("the id made up for version 0", s.beat(id, 2), "2")
		s.want("a stranger", s.beat("z", 2), "UNKNOWN_MEMBER_ID")
		s.want("an epoch to come", s.beat(id, 3), "FENCED_MEMBER_EPOCH")
		s.want("an epoch that never was", s.beat(id, 1, s.owning()), "FENCED_MEMBER_EPOCH")
	})
}

func TestAPartitionMovesOnlyOnceItIsRevoked(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.contend()
		s.want("a says nothing", s.beat("a", 2), "2")
		s.want("a still owns both", s.beat("a", 2, s.owning(0, 1)), "2")
		s.want("b waits", s.beat("b", 3), "3")
		s.want("meanwhile", s.listed(), "consumer Reconciling")
		s.want("a has revoked", s.beat("a", 2, s.owning(0)), "3")
		s.want("a missed that answer", s.beat("a", 2, s.owning(0)), "3 {t[0]}")
		s.want("the old epoch with a lost partition", s.beat("a", 2, s.owning(0, 1)), "FENCED_MEMBER_EPOCH")
		s.want("b takes over", s.beat("b", 3), "3 {t[1]}")
		s.want("at last", s.listed(), "consumer Stable")

		before, _ := s.stored()
		s.want("a steady heartbeat", s.beat("a", 3, s.owning(0)), "3")
		after, _ := s.stored()
		equal(s.t, "the batches that it wrote", after-before, 0)

		s.want("b leaves", s.beat("b", -1), "-1")
		s.want("until the next heartbeat", s.listed(), "consumer Assigning")
		s.want("a gets it back", s.beat("a", 3), "4 {t[0 1]}")
		s.want("a leaves", s.beat("a", -1), "-1")
		s.want("in the end", s.listed(), "consumer Empty")
	})
}

func TestAMemberThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.contend()
		time.Sleep(20*time.Second - time.Millisecond)
		s.want("a, just in time", s.beat("a", 2), "2")
		s.want("b, just before", s.beat("b", 3), "3")
		time.Sleep(2 * time.Millisecond)
		s.want("a, too late", s.beat("a", 2, s.owning(0)), "UNKNOWN_MEMBER_ID")
		s.want("b, just after", s.beat("b", 3), "4 {t[0 1]}")
	})
}

func TestAGroupsOwnTimingHolds(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		const group, session = kmsg.ConfigResourceTypeGroupConfig, "consumer.session.timeout.ms"
		m := s.c.Node(1)
		wantCode(s.t, "beyond the bounds", alterConfigs(m, 1, group, "g", setTo(session, "60001")), kerr.InvalidConfig)
		wantCode(s.t, "no group", alterConfigs(m, 1, group, "", setTo(session, "50000")), kerr.InvalidRequest)
		wantCode(s.t, "within them", alterConfigs(m, 1, group, "g", setTo(session, "50000"), setTo("consumer.heartbeat.interval.ms", "6000")), nil)
		s.restart()
		own := describeConfigs(m, 4, group, "g", session).Configs[0]
		s.want("its own", fmt.Sprint(*own.Value, " ", own.Source), "50000 GROUP_CONFIG")
		s.want("another group's", *describeConfigs(m, 4, group, "G", session).Configs[0].Value, "45000")

		s.share()
		time.Sleep(50*time.Second - time.Millisecond)
		equal(s.t, "the interval", s.rawBeat("a", 3).HeartbeatIntervalMillis, 6000)
		s.want("just before b's session ends", s.beat("a", 3), "3")
		time.Sleep(2 * time.Millisecond)
		s.want("just after", s.beat("a", 3), "4 {t[0 1]}")

		wantCode(s.t, "deleting", alterConfigs(m, 1, group, "g", unset(session), unset("consumer.heartbeat.interval.ms")), nil)
		equal(s.t, "the default interval", s.rawBeat("a", 4).HeartbeatIntervalMillis, 5000)
	}, "metadata.log.max.record.bytes.between.snapshots=1")
}

func TestAStaticMemberKeepsItsPlace(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		i := asInstance("i")
		s.want("a joins", s.beat("a", 0, i), "2 {t[0 1]}")
		s.want("a missed that answer", s.beat("a", 0, i), "2 {t[0 1]}")
		s.want("a twin joins", s.beat("b", 0, i), "UNRELEASED_INSTANCE_ID")
		s.want("the group is full", s.beat("c", 0), "GROUP_MAX_SIZE_REACHED")
		s.want("a goes away", s.beat("a", -2, i), "-2")
		s.want("a carries on regardless", s.beat("a", 2, i), "FENCED_MEMBER_EPOCH")
		s.restart()
		s.want("b returns in its place", s.beat("b", 0, i), "2 {t[0 1]}")
		s.want("a is fenced", s.beat("a", 2, i), "FENCED_INSTANCE_ID")
		s.want("b goes away", s.beat("b", -2, i), "-2")
		time.Sleep(46 * time.Second)
		s.want("once its session has ended", s.beat("b", -2, i), "UNKNOWN_MEMBER_ID")
		s.want("there is room", s.beat("c", 0), "4 {t[0 1]}")
	}, "group.consumer.max.size=1")
}

func TestAssignmentsFollowTheTopics(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		m := s.c.Node(1)
		s.want("a joins", s.beat("a", 0, byPattern("t|t[0-9]")), "2 {t[0 1]}")
		s.create("t10", 1)
		s.create("at", 1)
		s.want("names that match only in part", s.beat("a", 2), "2")
		s.create("t1", 1)
		s.want("a new topic", s.beat("a", 2), "3 {t1[0] t[0 1]}")
		createPartitions(m, 3, grown("t", 3))
		s.want("a grown topic", s.beat("a", 3), "4 {t1[0] t[0 1 2]}")
		deleteNamed(m, 5, "t1")
		s.want("a deleted topic", s.beat("a", 4), "4 {t[0 1 2]}")
		s.want("revoked", s.beat("a", 4, s.owning(0, 1, 2)), "5")
		s.want("from the pattern to a name", s.beat("a", 5, s.owning(), byPattern(""), func(b *consumerBeat) { b.SubscribedTopicNames = []string{"at", "later"} }), "6 {at[0]}")
		s.create("later", 1)
		s.want("a name that comes to exist", s.beat("a", 6), "7 {at[0] later[0]}")
	})
}

func TestAGroupHasALimitedNumberOfPatterns(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		for i := range 64 {
			s.want("within the limit", s.beat(fmt.Sprint(i), 0, byPattern(fmt.Sprint("x", i))), fmt.Sprint(i+2, " {}"))
		}
		s.want("one more", s.beat("a", 0, byPattern("y")), "INVALID_REGULAR_EXPRESSION")
		s.want("one that is in use", s.beat("a", 0, byPattern("x0")), "66 {}")
	})
}

func TestOffsetsAreGuardedByMemberEpochs(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.contend()
		s.want("while revoking", s.commit(9, "a", 2, 1), "no error")
		s.beat("a", 2, s.owning(0))
		s.beat("b", 3)
		s.restart()
		s.want("the present epoch", s.commit(9, "a", 3, 0), "no error")
		s.want("an earlier epoch, for a partition held since", s.commit(9, "a", 2, 0), "no error")
		s.want("an epoch before it was assigned", s.commit(9, "b", 2, 1), "STALE_MEMBER_EPOCH")
		s.want("an earlier epoch, for a lost partition", s.commit(9, "a", 2, 1), "STALE_MEMBER_EPOCH")
		s.want("an epoch to come", s.commit(9, "a", 4, 0), "STALE_MEMBER_EPOCH")
		s.want("a version without epochs", s.commit(8, "a", 3, 0), "UNSUPPORTED_VERSION")
		s.want("from outside", s.commit(9, "", -1, 0), "UNKNOWN_MEMBER_ID")

		s.want("a fetch by a member", s.fetch(new("a"), 3), "7")
		s.want("a fetch from outside", s.fetch(nil, -1), "7")
		s.want("a fetch in an earlier epoch", s.fetch(new("a"), 2), "STALE_MEMBER_EPOCH")
		s.want("a fetch by a stranger", s.fetch(new("z"), 3), "UNKNOWN_MEMBER_ID")

		m := s.coordinator()
		locate(m, 6, 1, "x")
		producer := sim.Ask[*kmsg.InitProducerIDResponse](m, &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 60_000})
		inTransaction := func(member string, epoch, partition int32) string {
			return codeText(sim.Ask[*kmsg.TxnOffsetCommitResponse](m, &kmsg.TxnOffsetCommitRequest{
				Version: 5, TransactionalID: "x", ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
				Group: "g", MemberID: member, Generation: epoch,
				Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition}}}},
			}).Topics[0].Partitions[0].ErrorCode)
		}
		s.want("a transaction, for a partition held since", inTransaction("a", 2, 0), "no error")
		s.want("a transaction, for a lost partition", inTransaction("a", 2, 1), "ILLEGAL_GENERATION")
		s.want("a transaction that names no member", inTransaction("", -1, 1), "no error")
	})
}

func TestANewCoordinatorCarriesOnARevocation(t *testing.T) {
	runConsumerStory(t, threeBrokers, func(s *consumerStory) {
		s.contend()
		s.coordinator().Kill()
		s.want("b still waits", s.beat("b", 3), "3")
		s.want("a is still known", s.beat("a", 2), "2")
		time.Sleep(21 * time.Second)
		s.want("a's time has run out", s.beat("b", 3), "4 {t[0 1]}")
	})
}

func TestAConsumerGroupLoadsFromACompactedLog(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.coordinator()
		wantCode(s.t, "rolling sooner", alterConfigs(s.c.Node(1), 1, kmsg.ConfigResourceTypeTopic, "__consumer_offsets",
			setTo("segment.ms", "1000"), setTo("min.cleanable.dirty.ratio", "0")), nil)
		s.share()
		s.beat("gone", 0)
		s.beat("gone", -1)
		s.want("b moves on, and a does not", s.beat("b", 3), "5")
		time.Sleep(2 * time.Second)
		s.commit(9, "b", 5, 1)
		_, before := s.stored()
		time.Sleep(30 * time.Second)
		if _, after := s.stored(); after >= before/2 {
			s.t.Fatalf("%d of %d records are left", after, before)
		}
		want := s.described(1)
		s.restart()
		equal(s.t, "the group", s.described(1), want)
		s.want("a moves on", s.beat("a", 3), "5")
	})
}

func TestTargetsNeedNotFitIntoOneBatch(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.coordinator()
		wantCode(s.t, "small batches", alterConfigs(s.c.Node(1), 1, kmsg.ConfigResourceTypeTopic, "__consumer_offsets", setTo("max.message.bytes", "400")), nil)
		for i := range 20 {
			s.beat(fmt.Sprint(i), 0, byPattern("wide"))
		}
		s.create("wide", 20)
		s.want("the first to notice", s.beat("0", 2), "22 {wide[0]}")
		s.want("the last", s.beat("9", 11), "22 {wide[19]}")
		s.want("a subscription that cannot fit", s.beat("a", 0, byPattern(strings.Repeat("x", 400))), "UNKNOWN_SERVER_ERROR")
	})
}
