package timeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// applied takes in an entry or a snapshot, unless the timeline has not begun or another node has already brought it.
func (t *Timeline) applied(step metadata.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.image == nil || step.Image.Index <= t.image.Index {
		return
	}
	now := time.Now()
	if step.Snapshot {
		t.markSnapshot(now)
	}
	events := slices.Concat(voterEvents(t.image, step.Image), brokerEvents(t.image, step), describeChanges(t.partitionChanges(step)))
	for _, e := range events {
		e.Time = step.Decided
		if e.Time.IsZero() {
			e.Time = now
			e.Late = now.Before(t.caughtUp)
		}
		t.add(e)
	}
	t.image = step.Image
	t.imageTime = now
	t.beginCounting(step.Image)
}

func brokerEvents(before *metadata.Image, step metadata.Step) (events []Event) {
	add := func(id ids.Node, text string) {
		events = append(events, Event{Kind: Broker, Broker: &id, Text: fmt.Sprintf("Broker %d %s", id, text)})
	}
	for _, b := range step.Image.Brokers() {
		if text := describeBrokerChange(before.Broker(b.ID), b); text != "" {
			add(b.ID, text)
		}
	}
	for _, b := range before.Brokers() {
		if step.Image.Broker(b.ID) == nil {
			add(b.ID, "was removed from the cluster")
		}
	}
	return events
}

// voterEvents describes how the voters of a dynamic quorum have changed.
func voterEvents(before, after *metadata.Image) (events []Event) {
	if before.Controllers.Epoch == after.Controllers.Epoch || !before.Controllers.Dynamic() {
		return nil
	}
	votersOnlyIn := func(one, other *metadata.Image, text string) {
		for _, v := range one.Controllers.Voters() {
			if c, _ := other.Controllers.Find(v.ID); !c.Votes {
				events = append(events, Event{Kind: Controller, Broker: &v.ID, Text: fmt.Sprintf(text, v.ID)})
			}
		}
	}
	votersOnlyIn(after, before, "Node %d became a voter")
	votersOnlyIn(before, after, "Node %d is no longer a voter")
	return events
}

// partitionChanges counts and returns what a step has done to the partitions.
func (t *Timeline) partitionChanges(step metadata.Step) (changes []change) {
	for _, r := range step.Records {
		// Of several records for one partition, the image holds the last.
		after, isPartition := r.(*metadata.Partition)
		if !isPartition || step.Image.Partition(after.ID) != after {
			continue
		}
		var transitions []transition
		previousLeader := ids.NoNode
		switch before := t.image.Partition(after.ID); {
		case before == nil:
			transitions = uncleanSince(new(metadata.Partition), after)
		case step.Snapshot: // A snapshot does not say who led in between.
			transitions = transitionsOf(before, after, step)
		default:
			transitions = transitionsOf(before, after, step)
			previousLeader = before.Leader
			t.countISR(after.Leader, transitions)
		}
		t.countElections(transitions)
		for _, tr := range transitions {
			changes = append(changes, change{tr, step.Image.Topic(after.ID.Topic), after, previousLeader})
		}
	}
	return changes
}

// elected takes in the leader of the quorum, unless its term is known already.
func (t *Timeline) elected(leader ids.Node, term uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term <= t.term {
		return
	}
	t.term = term
	now := time.Now()
	_, local := t.contacts[leader]
	text := fmt.Sprintf("Node %d is the controller, elected in term %d", leader, term)
	t.add(Event{Kind: Controller, Time: now, Late: !local && now.Before(t.caughtUp), Broker: &leader, Text: text})
}
