package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// session is a consumer's side of a fetch session.
type session struct {
	broker    *sim.Machine
	version   int16
	of        topic
	id, epoch int32
}

// request returns the session's next request, which for a new session opens it.
func (s *session) request(changed ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := fetchRequest(s.version, s.of, changed...)
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	return req
}

func (s *session) send(req *kmsg.FetchRequest) string {
	resp := fetch(s.broker, req)
	if resp.ErrorCode == 0 {
		s.id, s.epoch = resp.SessionID, s.epoch+1
	}
	return contents(resp)
}

func (s *session) next(changed ...kmsg.FetchRequestTopicPartition) string {
	return s.send(s.request(changed...))
}

func TestFetchSessionAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		eachVersion(m, kmsg.Fetch, func(v int16) {
			if v < 7 {
				return
			}
			s := session{broker: m, version: v, of: newTopic(t, m, fmt.Sprint("t", v), 3)}
			fill(t, m, s.of, 0, "a")
			equal(t, at(v, "opening"), s.next(from(0, 0), from(1, 0)), "0:a 1:")
			equal(t, at(v, "without moving on"), s.next(), "0:a")
			equal(t, at(v, "nothing new"), s.next(from(0, 1)), "")
			written := writeLater(t, m, time.Millisecond, s.of, 1, "b")
			equal(t, at(v, "woken by a write"), s.next(), "1:b")
			<-written
			equal(t, at(v, "an added partition"), s.next(from(1, 1), from(2, 0)), "2:")

			fill(t, m, s.of, 0, "c")
			req := s.request()
			req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: s.of.name, TopicID: s.of.id, Partitions: []int32{0}}}
			equal(t, at(v, "a forgotten partition"), s.send(req), "")
			equal(t, at(v, "a replayed epoch"), s.send(req), "INVALID_FETCH_SESSION_EPOCH")
			req = s.request()
			req.Version = since[int16](v, 13, 7, 13)
			equal(t, at(v, "changing between names and ids"), s.send(req), "FETCH_SESSION_TOPIC_ID_ERROR")

			equal(t, at(v, "an error"), s.next(from(2, 5)), "2:OFFSET_OUT_OF_RANGE")
			equal(t, at(v, "the error, repeated"), s.next(), "2:OFFSET_OUT_OF_RANGE")

			req = s.request()
			req.SessionEpoch = -1
			equal(t, at(v, "the id on closing"), fetch(m, req).SessionID, 0)
			equal(t, at(v, "after closing"), s.next(), "FETCH_SESSION_ID_NOT_FOUND")
		})
	})
}

func TestFetchSessionEviction(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"max.incremental.fetch.session.cache.slots=2"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := newTopic(t, m, "t", 1)
		fill(t, m, of, 0, "a")
		open := func() *session {
			s := &session{broker: m, version: 18, of: of}
			equal(t, "opening", s.next(from(0, 0)), "0:a")
			return s
		}
		idle, busy := open(), open()
		time.Sleep(2 * time.Minute)
		equal(t, "the id while the slots are taken", open().id, 0)
		busy.next()
		time.Sleep(time.Millisecond)
		equal(t, "got a session once one was idle", open().id != 0, true)
		equal(t, "the idle session", idle.next(), "FETCH_SESSION_ID_NOT_FOUND")
		equal(t, "the busy session", busy.next(), "0:a")
	})
}

func TestFetchSessionServesPartitionsInTurn(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		s := session{broker: m, version: 18, of: newTopic(t, m, "t", 3)}
		for p := range int32(3) {
			fill(t, m, s.of, p, "a", "b")
		}
		changed := []kmsg.FetchRequestTopicPartition{from(0, 0), from(1, 0), from(2, 0)}
		for i, want := range []string{"0:a 1: 2:", "1:a", "2:a", "0:b", "1:b", "2:b", ""} {
			req := s.request(changed...)
			req.MaxBytes = 1
			equal(t, fmt.Sprint("fetch ", i), s.send(req), want)
			changed = []kmsg.FetchRequestTopicPartition{from(int32(i%3), int64(i/3+1))}
		}
	})
}

func TestFetchSessionNoticesThatItsTopicWasMadeAgain(t *testing.T) {
	for version, want := range map[int16]string{12: "0:UNKNOWN_TOPIC_OR_PARTITION", 13: "0:INCONSISTENT_TOPIC_ID"} {
		sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
			m := c.Node(1)
			s := session{broker: m, version: version, of: newTopic(t, m, "t", 1)}
			s.next(from(0, 0))
			deleteNamed(m, 6, "t")
			fill(t, m, newTopic(t, m, "t", 1), 0, "a")
			equal(t, at(version, "the next fetch"), s.next(), want)
		})
	}
}
