package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAGroupsOwnTimingIsSetAndAnnounced(t *testing.T) {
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

		equal(s.t, "the interval", s.rawBeat("a", 0).HeartbeatIntervalMillis, 6000)

		wantCode(s.t, "deleting", alterConfigs(m, 1, group, "g", unset(session), unset("consumer.heartbeat.interval.ms")), nil)
		equal(s.t, "the default interval", s.rawBeat("a", 2).HeartbeatIntervalMillis, 5000)
	}, "metadata.log.max.record.bytes.between.snapshots=1")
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

func TestConsumerGroupHeartbeatAtEveryVersion(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		eachVersion(s.c.Node(1), kmsg.ConsumerGroupHeartbeat, func(v int16) {
			own := func(b *consumerBeat) { b.Version, b.Group = v, fmt.Sprint("v", v) }
			s.want(at(v, "staying in no group"), s.beat("a", 1, own), "GROUP_ID_NOT_FOUND")
			id := *s.rawBeat(since(v, 1, "a", ""), 0, own).MemberID
			s.want(at(v, "joining again"), s.beat(id, 0, own), "2 {t[0 1]}")
			s.want(at(v, "staying"), s.beat(id, 2, own), "2")
			s.want(at(v, "leaving"), s.beat(id, -1, own), "-1")
		})
	})
}

func TestOffsetRequestsCarryTheMemberEpoch(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		s.beat("a", 0)
		s.want("a commit", s.commit(9, "a", 2, 0), "no error")
		s.want("a version without epochs", s.commit(8, "a", 2, 0), "UNSUPPORTED_VERSION")
		s.want("a fetch", s.fetch(new("a"), 2), "7")
		s.want("a fetch in another epoch", s.fetch(new("a"), 1), "STALE_MEMBER_EPOCH")
		wrong := &testMember{testGroup: &testGroup{t: s.t, c: s.c, m: s.coordinator(), id: "g"}, memberID: "a", generation: 3}
		x := wrong.transaction("x")
		wantCode(s.t, "TxnOffsetCommit 5 in another epoch", x.offer(5, s.topic, 1), kerr.IllegalGeneration)
		wantCode(s.t, "version 6", x.offer(6, s.topic, 1), kerr.StaleMemberEpoch)
	})
}
