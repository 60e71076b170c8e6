package timeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
)

const (
	// maxOfTopic is how many partitions of a topic one entry names singly. More are summed up.
	maxOfTopic = 6
	// maxOfEntry is how many events one entry may make of partitions. Beyond it, topics are summed up too.
	maxOfEntry = 50
)

// turn is something that can happen to a partition.
type turn struct {
	kind    Kind
	broker  config.NodeID
	unclean bool
}

// change is a turn of one partition.
type change struct {
	turn
	topic         *metadata.Topic
	before, after *metadata.Partition
}

func turnsOf(before, after *metadata.Partition) (turns []turn) {
	for _, id := range before.ISR {
		if !after.InISR(id) {
			turns = append(turns, turn{kind: ISRShrink, broker: id})
		}
	}
	revived := before.Leader == metadata.NoNode
	for _, id := range after.ISR {
		// Whoever is elected out of an empty ISR has not caught up with anybody.
		if !before.InISR(id) && (!revived || id != after.Leader) {
			turns = append(turns, turn{kind: ISRGrow, broker: id})
		}
	}
	switch leader := after.Leader; leader {
	case before.Leader:
	case metadata.NoNode:
		turns = append(turns, turn{kind: Offline, broker: before.Leader})
	default:
		// With no eligible replica left, the controller recovers from those that were last known to be
		// whole. It keeps the others of them on record, which an unclean election does not.
		recovered := len(before.Eligible) == 0 && (slices.Contains(before.LastKnown, leader) || len(after.LastKnown) > 0)
		unclean := revived && !before.Trusted(leader) && !recovered
		if kind := after.Elections.Last; kind != metadata.CleanElection { // From format 2 on, the record says which it was.
			unclean = kind == metadata.UncleanElection
		}
		turns = append(turns, turn{Election, leader, unclean})
	}
	return turns
}

// tell words the changes of one entry, in as much detail as their number allows.
func tell(changes []change) (events []Event) {
	for _, ofTopic := range groupBy(changes, func(c change) string { return c.topic.Name }) {
		many := len(groupBy(ofTopic, func(c change) int32 { return c.after.ID.Index })) > maxOfTopic
		if !many {
			for _, c := range ofTopic {
				events = append(events, c.event())
			}
		} else {
			events = append(events, summaries(ofTopic)...)
		}
		if len(events) > maxOfEntry {
			return summaries(changes)
		}
	}
	return events
}

// summaries makes one event of each turn.
func summaries(changes []change) (events []Event) {
	for _, alike := range groupBy(changes, func(c change) turn { return c.turn }) {
		var shares []share
		for _, ofTopic := range groupBy(alike, func(c change) string { return c.topic.Name }) {
			shares = append(shares, share{ofTopic[0].topic.Name, len(ofTopic)})
		}
		turn := alike[0].turn
		e := Event{Kind: turn.kind, Broker: turn.broker}
		switch {
		case len(alike) == 1:
			e = alike[0].event()
		case len(shares) == 1:
			e.Topic, e.Text = shares[0].topic, turn.ofTopic(shares[0])
		default:
			e.Text, e.turn, e.shares = fmt.Sprintf("%d topics: %s", len(shares), turn.of(len(alike))), turn, shares
		}
		events = append(events, e)
	}
	return events
}

// groupBy keeps the order in which the groups, and their members, first come.
func groupBy[K comparable](changes []change, key func(change) K) (groups [][]change) {
	places := map[K]int{}
	for _, c := range changes {
		i, seen := places[key(c)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			places[key(c)] = i
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

const uncleanly = " in an unclean election; acknowledged records may be lost"

func (c change) event() Event {
	var text string
	switch {
	case c.kind == ISRShrink:
		text = fmt.Sprintf("broker %d left the ISR, now %s", c.broker, members(c.after.ISR))
	case c.kind == ISRGrow:
		text = fmt.Sprintf("broker %d joined the ISR, now %s", c.broker, members(c.after.ISR))
	case c.kind == Offline:
		text = fmt.Sprintf("offline, as no replica can take over from broker %d", c.broker)
	case c.unclean:
		text = fmt.Sprintf("broker %d became the leader%s", c.broker, uncleanly)
	case c.before.Leader == metadata.NoNode:
		text = fmt.Sprintf("back online, with broker %d as the leader", c.broker)
	default:
		text = fmt.Sprintf("broker %d took over as the leader from broker %d", c.broker, c.before.Leader)
	}
	index := c.after.ID.Index
	return Event{Kind: c.kind, Broker: c.broker, Topic: c.topic.Name, Partition: &index, Text: c.topic.Describe(index) + ": " + text}
}

func (t turn) ofTopic(s share) string { return s.topic + ": " + t.of(s.partitions) }

func (t turn) of(n int) string {
	partitions := strconv.Itoa(n) + " partitions"
	if n == 1 {
		partitions = "1 partition"
	}
	switch {
	case t.kind == ISRShrink:
		return fmt.Sprintf("broker %d left the ISR of %s", t.broker, partitions)
	case t.kind == ISRGrow:
		return fmt.Sprintf("broker %d joined the ISR of %s", t.broker, partitions)
	case t.kind == Offline:
		return fmt.Sprintf("%s went offline, as no replica can take over from broker %d", partitions, t.broker)
	case t.unclean:
		return fmt.Sprintf("broker %d became the leader of %s%s", t.broker, partitions, uncleanly)
	}
	return fmt.Sprintf("broker %d became the leader of %s", t.broker, partitions)
}

func members(isr []config.NodeID) string {
	if len(isr) == 0 {
		return "empty"
	}
	var ids []string
	for _, id := range slices.Sorted(slices.Values(isr)) {
		ids = append(ids, strconv.Itoa(int(id)))
	}
	return strings.Join(ids, ", ")
}

// brokerNews returns what follows "Broker N", or nothing if only its addresses have changed.
func brokerNews(before, after *metadata.Broker) string {
	switch {
	case before == nil:
		return "registered"
	case before.Directory != after.Directory:
		return "registered again, with an empty disk"
	case before.Epoch != after.Epoch:
		return "registered again after a restart"
	case before.State == after.State && before.Disk != after.Disk:
		return "has a disk that is " + after.Disk.String()
	case before.State == after.State:
		return ""
	case after.State == metadata.Fenced:
		return "was fenced, as the controller no longer hears from it"
	case after.State == metadata.Stopped:
		return "is stopping"
	case before.State == metadata.Fenced:
		return "is no longer fenced"
	}
	return "is " + after.State.String()
}
