package randomwalk

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchSession is an incremental fetch session (KIP-227).
type fetchSession struct {
	id      string // a label, or "" if none is open
	epoch   int
	version int16
}

var sessionLabel = regexp.MustCompile(`SessionID=(#session\d+)`)

// offset picks one within a partition, as a rule.
func (w *walk) offset(p partition) int64 {
	end := p.ends[p.index]
	return mostly(w, oneOf(w, 0, end, w.Int64N(end+1), w.Int64N(end+1)), end+1, end+9, -1, -2)
}

func (w *walk) leaderEpoch() string {
	return w.maybe(20, "CurrentLeaderEpoch="+mostly(w, "0", "1", "-2"))
}

// fetch never waits. Its limits let through one batch or all, as a batch that the broker has
// compressed has a size of the broker's choosing.
func (w *walk) fetch() {
	s, version, chosen, session := &w.fetching, w.version(kmsg.Fetch), w.partitions(), ""
	incremental := s.id != "" && w.chance(75)
	switch {
	case incremental:
		version, chosen = mostly(w, s.version, 7, 12, 13, 18), chosen[:w.IntN(len(chosen)+1)]
		session = fmt.Sprintf("SessionID=%s SessionEpoch=%d %s", s.id, mostly(w, s.epoch, s.epoch+1, max(1, s.epoch-1)),
			w.maybe(20, "ForgottenTopics="+w.byTopic([]partition{w.partition()}, bareIndex)))
	case s.id == "" && version >= 7 && w.chance(40):
		session = "SessionEpoch=0"
	}
	limits, total := []int{0, 1, 99999, 99999, 99999}, w.maybe(15, "MaxBytes=0", "MaxBytes=1")
	if session != "" { // it is for the broker to say whose turn it is
		limits, total = []int{99999}, ""
	}
	topics := w.byTopic(chosen, func(p partition) string {
		return fmt.Sprintf("{Partition=%d FetchOffset=%d PartitionMaxBytes=%d %s %s}", p.index, w.offset(p), oneOf(w, limits...),
			w.leaderEpoch(), w.rarely("LastFetchedEpoch=0", "LastFetchedEpoch=1"))
	})
	w.ask(kmsg.Fetch, version, "%s %s %s Topics=%s", w.maybe(50, "IsolationLevel=1"), total, session, topics)
	switch id := w.found(sessionLabel); {
	case id != "" && id == s.id:
		s.epoch++
	case id != "":
		*s = fetchSession{id, 1, version}
	}
}

// closeFetchSession frees its slot, of which a broker has few.
func (w *walk) closeFetchSession() {
	if s := w.fetching; s.id != "" {
		w.ask(kmsg.Fetch, s.version, "SessionID=%s SessionEpoch=-1", s.id)
	}
}

func (w *walk) listOffsets() {
	topics := w.byTopic(w.partitions(), func(p partition) string {
		at := fmt.Sprintf("T%+d", w.IntN(24)-7)
		at = mostly(w, oneOf(w, "-1", "-2", "-3", at, at, at), "0", "-4", "-5", "-6", "-7")
		if at == "-3" && w.noGreatestTime {
			at = "-1"
		}
		return fmt.Sprintf("{Partition=%d Timestamp=%s %s}", p.index, at, w.leaderEpoch())
	})
	w.ask(kmsg.ListOffsets, w.version(kmsg.ListOffsets), "%s Topics=%s", w.maybe(50, "IsolationLevel=1"), topics)
}

// deleteRecords spares open transactions, as brokers differ on the last stable offset after that.
func (w *walk) deleteRecords() {
	if slices.ContainsFunc(w.producers, func(p *producer) bool { return p.writing }) {
		return
	}
	w.noGreatestTime = true
	w.ask(kmsg.DeleteRecords, w.version(kmsg.DeleteRecords), "TimeoutMillis=10000 Topics=%s", w.byTopic(w.destinations(), func(p partition) string {
		return fmt.Sprintf("{Partition=%d Offset=%d}", p.index, w.offset(p))
	}))
}

func (w *walk) offsetForLeaderEpoch() {
	w.ask(kmsg.OffsetForLeaderEpoch, w.version(kmsg.OffsetForLeaderEpoch), "Topics=%s", w.byTopic(w.partitions(), func(p partition) string {
		return fmt.Sprintf("{Partition=%d LeaderEpoch=%d %s}", p.index, oneOf(w, 0, 0, 1, -1), w.leaderEpoch())
	}))
}
