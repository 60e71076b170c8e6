package timeline

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

type nodeList = []ids.Node

// story is a metadata log, and a process with broker 1 that follows it. It begins with the brokers 1 to 3, and the
// topic "t" with one partition that broker 2 leads.
type story struct {
	*Timeline
	t *testing.T
	// committed is the controller's state, and log the entries that have led to it.
	committed *metadata.Store
	log       [][]byte
	format    metadata.Format

	store *metadata.Store
	feed  *Feed
}

func play(t *testing.T, format metadata.Format, test func(*story)) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{Timeline: new(Timeline), t: t, committed: metadata.NewStore(), format: format}
		s.start(0)
		s.commit(&metadata.FormatSet{Format: format})
		for _, id := range (nodeList{2, 3}) {
			s.commit(&metadata.Broker{ID: id, State: metadata.Active})
		}
		s.createTopic("t", 1)
		s.join()
		s.idle(time.Minute)
		test(s)
	})
}

func (s *story) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) commit(records ...metadata.Record) {
	entry := metadata.Encode(records)
	if s.format >= metadata.Format2 {
		entry = metadata.EncodeAt(records, time.Now())
	}
	s.log = append(s.log, entry)
	s.check(s.committed.Apply(uint64(len(s.log)), entry))
}

func (s *story) createTopic(name string, partitions int32) {
	id := metadata.NewUUID()
	records := []metadata.Record{&metadata.TopicSet{ID: id, Name: name}}
	for index := range partitions {
		p := &metadata.Partition{ID: metadata.PartitionID{Topic: id, Index: index}, Replicas: nodeList{1, 2, 3}, Leader: 2, ISR: nodeList{2}}
		records = append(records, p)
	}
	s.commit(records...)
}

// change commits one entry that changes every partition alike.
func (s *story) change(edit func(*metadata.Partition)) {
	var records []metadata.Record
	for p := range s.committed.Image().Partitions() {
		next := *p
		edit(&next)
		records = append(records, &next)
	}
	s.commit(records...)
}

// elect gives every partition a leader that is alone in the ISR, recorded as the controller would.
func (s *story) elect(leader ids.Node, kind metadata.ElectionKind) {
	s.change(func(p *metadata.Partition) {
		*p = metadata.Partition{
			ID: p.ID, Replicas: p.Replicas, Leader: leader, LeaderEpoch: p.LeaderEpoch + 1, ISR: nodeList{leader}, Unclean: p.Unclean,
		}
		p.Elections.Last = kind
		if kind.Unclean() {
			p.Unclean = append(slices.Clone(p.Unclean), metadata.Election{Kind: kind, Leader: leader, Epoch: p.LeaderEpoch})
		}
	})
}

func (s *story) goOffline(eligible, lastKnown nodeList) {
	s.change(func(p *metadata.Partition) {
		p.Leader = ids.NoNode
		p.LeaderEpoch++
		p.ISR = nil
		p.Eligible = eligible
		p.LastKnown = lastKnown
	})
}

// start begins a run of the node, which replays so many entries from its own log.
func (s *story) start(entries int) {
	s.feed = NewFeed(s.Timeline, 1, time.Second)
	s.store = metadata.NewStore()
	s.store.OnApply = s.feed.Applied
	s.applyUpTo(entries)
}

// join registers the run, and catches up.
func (s *story) join() {
	b := &metadata.Broker{ID: 1, State: metadata.Active, Incarnation: metadata.NewUUID(), Epoch: metadata.BrokerEpoch(len(s.log))}
	s.feed.CountFrom(b.Incarnation)
	s.commit(b)
	s.catchUp()
}

func (s *story) applyUpTo(entries int) {
	for index := s.store.Image().Index; index < uint64(entries); index++ {
		s.check(s.store.Apply(index+1, s.log[index]))
	}
}

func (s *story) catchUp() {
	s.feed.InTouch(false)
	s.applyUpTo(len(s.log))
}

func (s *story) catchUpBySnapshot() {
	s.feed.InTouch(false)
	s.check(s.store.Restore(uint64(len(s.log)), s.committed.Snapshot()))
}

// idle lets time pass while the node hears from the controller.
func (s *story) idle(d time.Duration) {
	for range d / time.Second {
		time.Sleep(time.Second)
		s.feed.InTouch(false)
	}
}

// ofKind returns the events of a kind in a topic's timeline, oldest first.
func (s *story) ofKind(topic string, kind Kind) []Event {
	events := slices.DeleteFunc(s.Events(topic), func(e Event) bool { return e.Kind != kind })
	slices.Reverse(events)
	return events
}

// want checks that the events of a kind in the timeline of "t" hold the given texts, one each, and returns them.
func (s *story) want(kind Kind, texts ...string) []Event {
	s.t.Helper()
	events := s.ofKind("t", kind)
	if !slices.EqualFunc(events, texts, func(e Event, text string) bool { return strings.Contains(e.Text, text) }) {
		s.t.Fatalf("the events are %+v, want %q", events, texts)
	}
	return events
}

func (s *story) wantCounts(want Counts) {
	s.t.Helper()
	if got := s.Counts(1); got != want {
		s.t.Errorf("the counts are %+v, want %+v", got, want)
	}
}
