// Package timeline tells what has happened to a cluster's brokers, leaders and ISRs. It reads that
// from the committed metadata, so every process has the whole cluster's, from its own start on. A time in which
// none of its nodes was in touch with a controller is marked as a gap.
//
// It is part of the broker's insides and may change in any release.
package timeline

import (
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// maxEvents is how many events are kept. The oldest make room.
	maxEvents = 1000
	// maxTopicCounts bounds how many topics all summaries together list. The oldest summaries lose their lists first.
	maxTopicCounts = 50_000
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
	Gap        Kind = "gap"
)

// Event is one line of the timeline. Its JSON form is offered to users.
type Event struct {
	// ID rises from 1 in each process.
	ID uint64 `json:"id"`
	// Time is when it happened, by the controller's clock if the metadata says so. For a gap it is the beginning.
	Time time.Time `json:"time"`
	// Late means that it happened at an unknown time before Time, which is when this process learned of it.
	Late bool `json:"late,omitempty"`
	// Until is the end of a gap, or zero while that lasts.
	Until time.Time `json:"until,omitzero"`
	Kind  Kind      `json:"kind"`
	// Election names the kind of an election, if that is known.
	Election string `json:"election,omitempty"`
	Text     string `json:"text"`
	// A summary of several partitions has no Partition, and one of several topics no Topic.
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// Broker is the node that has been elected, has left or has joined. A gap has none.
	Broker *ids.Node `json:"broker,omitempty"`

	// A summary of several topics keeps what happened, and to how many partitions of each topic.
	transition  transition
	topicCounts []topicCount
	// topicsCut means that the event concerns topics which it no longer lists.
	topicsCut bool
}

type topicCount struct {
	topic      string
	partitions int
}

// Timeline is shared by the nodes of a process. Its zero value is ready, and it is safe for concurrent use.
type Timeline struct {
	mu sync.Mutex
	// image and term are the newest that any node has reported. The image is nil until a node has met a controller.
	image *metadata.Image
	term  uint64
	// imageTime is when the image was taken in.
	imageTime time.Time

	events      []*Event // oldest first
	lastID      uint64
	topicCounts int
	// dropped is the gap that stands for the events which have made room. Its ID is 0 if none have.
	dropped Event

	contacts map[ids.Node]contact // of the nodes that run
	// seen is when a node was last in touch with a controller.
	seen time.Time
	// gap is the latest. Until caughtUp, what is learned may have happened in it.
	gap      gap
	caughtUp time.Time

	counters map[ids.Node]*brokerCounter
}

// add keeps an event, and returns it as it is kept.
func (t *Timeline) add(e Event) *Event {
	if len(t.events) == maxEvents {
		t.dropOldest()
	}
	if len(e.topicCounts) > maxTopicCounts {
		e.topicCounts = slices.Clone(e.topicCounts[:maxTopicCounts])
		e.topicsCut = true
	}
	t.topicCounts += len(e.topicCounts)
	for i := 0; t.topicCounts > maxTopicCounts; i++ {
		if old := t.events[i]; len(old.topicCounts) > 0 {
			t.topicCounts -= len(old.topicCounts)
			old.topicCounts = nil
			old.topicsCut = true
		}
	}
	t.lastID++
	e.ID = t.lastID
	t.events = append(t.events, &e)
	return &e
}

func (t *Timeline) dropOldest() {
	oldest := t.events[0]
	t.topicCounts -= len(oldest.topicCounts)
	t.events[0] = nil
	t.events = t.events[1:]
	if t.dropped.ID == 0 {
		t.dropped = Event{Kind: Gap, Time: oldest.Time, Text: "Older events have made room for newer ones, and are missing"}
	}
	t.dropped.ID = oldest.ID
	t.dropped.Until = slices.MaxFunc([]time.Time{t.dropped.Until, oldest.Time, oldest.Until}, time.Time.Compare)
}

// Events returns the events in the order in which they were learned, the last first. Given a topic it returns only
// those of that topic and the gaps, and rewords a summary of several topics so that it speaks of that topic alone.
func (t *Timeline) Events(topic string) (events []Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkContacts(time.Now())
	for _, kept := range slices.Backward(t.events) {
		if e, concerns := kept.about(topic); concerns {
			events = append(events, e)
		}
	}
	if t.dropped.ID != 0 {
		events = append(events, t.dropped)
	}
	return events
}

// about returns the event as a topic's timeline shows it, and reports whether that timeline includes it.
func (e Event) about(topic string) (_ Event, concerns bool) {
	if topic == "" || e.Topic == topic || e.Kind == Gap {
		return e, true
	}
	if i := slices.IndexFunc(e.topicCounts, func(s topicCount) bool { return s.topic == topic }); i >= 0 {
		e.Topic = topic
		e.Text = e.transition.ofTopic(e.topicCounts[i])
		return e, true
	}
	if e.topicsCut {
		text := "It is no longer known whether this topic was among these " + e.Text
		return Event{ID: e.ID, Kind: Gap, Time: e.Time, Until: e.Time, Text: text}, true
	}
	return Event{}, false
}
