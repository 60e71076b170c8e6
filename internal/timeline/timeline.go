// Package timeline tells what has happened to a cluster's brokers, leaders and ISRs. It reads that
// from the committed metadata, so every process has the whole cluster's, from its own start on.
//
// It is part of the broker's insides and may change in any release.
package timeline

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
)

const (
	// maxEvents is how many events are kept. The oldest make room.
	maxEvents = 1000
	// maxShares bounds the topics that all summaries together can be found by. The oldest lose theirs first.
	maxShares = 50_000
)

// Kind is what an event is about.
type Kind string

// The kinds of events. Their values are offered to users.
const (
	Election   Kind = "election"
	Offline    Kind = "offline"
	ISRShrink  Kind = "isr-shrink"
	ISRGrow    Kind = "isr-grow"
	Broker     Kind = "broker"
	Controller Kind = "controller"
)

// Event is one line of the timeline. Its JSON form is offered to users.
type Event struct {
	// ID rises from 1 in each process.
	ID uint64 `json:"id"`
	// Time is when this process learned of it.
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	Text string    `json:"text"`
	// A summary of several partitions has no Partition, and one of several topics no Topic.
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// Broker is the node that has been elected, has left or has joined.
	Broker config.NodeID `json:"broker"`

	// A summary of several topics keeps what happened, and to how much of each.
	turn   turn
	shares []share
}

type share struct {
	topic      string
	partitions int
}

// Counts are of the changes to partitions that one broker led afterwards.
type Counts struct {
	ISRShrinks, ISRGrowths uint64
	// Elections includes the unclean ones, but not the first leader of a new partition.
	Elections, UncleanElections uint64
}

// Timeline is shared by the nodes of a process. Its zero value is ready, and it is safe for concurrent use.
type Timeline struct {
	mu          sync.Mutex
	index, term uint64  // the newest that have been told of
	events      []Event // oldest first
	lastID      uint64
	shares      int
	counts      map[config.NodeID]Counts
}

// applied takes in an entry of the metadata log, unless another node has already brought it.
func (t *Timeline) applied(before, after *metadata.Image, records []metadata.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if after.Index <= t.index {
		return
	}
	t.index = after.Index
	var changes []change
	for _, r := range records {
		// Of several records for one thing, the image holds the last.
		switch r := r.(type) {
		case *metadata.Broker:
			if text := brokerNews(before.Broker(r.ID), r); text != "" && after.Broker(r.ID) == r {
				t.add(Event{Kind: Broker, Broker: r.ID, Text: fmt.Sprintf("Broker %d %s", r.ID, text)})
			}
		case *metadata.BrokerRemoved:
			t.add(Event{Kind: Broker, Broker: r.ID, Text: fmt.Sprintf("Broker %d was removed from the cluster", r.ID)})
		case *metadata.Partition:
			if old := before.Partition(r.ID); old != nil && after.Partition(r.ID) == r {
				turns := turnsOf(old, r)
				t.count(r.Leader, turns)
				for _, turn := range turns {
					changes = append(changes, change{turn, after.Topic(r.ID.Topic), old, r})
				}
			}
		}
	}
	for _, e := range tell(changes) {
		t.add(e)
	}
}

// elected takes in the leader of the quorum, unless its term is known already.
func (t *Timeline) elected(leader config.NodeID, term uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term > t.term {
		t.term = term
		t.add(Event{Kind: Controller, Broker: leader, Text: fmt.Sprintf("Node %d is the controller, elected in term %d", leader, term)})
	}
}

func (t *Timeline) count(leader config.NodeID, turns []turn) {
	if leader == metadata.NoNode {
		return
	}
	once := func(is func(turn) bool) uint64 {
		if slices.ContainsFunc(turns, is) {
			return 1
		}
		return 0
	}
	c := t.counts[leader]
	c.ISRShrinks += once(func(t turn) bool { return t.kind == ISRShrink })
	c.ISRGrowths += once(func(t turn) bool { return t.kind == ISRGrow })
	c.Elections += once(func(t turn) bool { return t.kind == Election })
	c.UncleanElections += once(func(t turn) bool { return t.unclean })
	if t.counts == nil {
		t.counts = map[config.NodeID]Counts{}
	}
	t.counts[leader] = c
}

func (t *Timeline) add(e Event) {
	if len(t.events) == maxEvents {
		t.shares -= len(t.events[0].shares)
		t.events[0] = Event{}
		t.events = t.events[1:]
	}
	if len(e.shares) > maxShares {
		e.shares = slices.Clone(e.shares[:maxShares])
	}
	t.shares += len(e.shares)
	for i := 0; t.shares > maxShares; i++ {
		t.shares -= len(t.events[i].shares)
		t.events[i].shares = nil
	}
	t.lastID++
	e.ID, e.Time = t.lastID, time.Now()
	t.events = append(t.events, e)
}

// Counts returns a broker's counts since the process began.
func (t *Timeline) Counts(broker config.NodeID) Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[broker]
}

// Events returns the events, newest first. Given a topic it returns only those of that topic, and
// words a summary of several topics for that one.
func (t *Timeline) Events(topic string) (events []Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range slices.Backward(t.events) {
		if topic != "" && e.Topic != topic {
			i := slices.IndexFunc(e.shares, func(s share) bool { return s.topic == topic })
			if i < 0 {
				continue
			}
			e.Topic, e.Text = topic, e.turn.ofTopic(e.shares[i])
		}
		events = append(events, e)
	}
	return events
}
