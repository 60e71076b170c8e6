package timeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// maxOfTopic is how many partitions of a topic one entry names singly. More are summed up.
	maxOfTopic = 6
	// maxOfEntry is how many events one entry may make of partitions. Beyond it, topics are summed up too.
	maxOfEntry = 50
)

// describeChanges makes events of the changes in one entry of the metadata log, in as much detail as their number allows.
func describeChanges(changes []change) (events []Event) {
	for _, ofTopic := range groupBy(changes, func(c change) string { return c.topic.Name }) {
		many := len(groupBy(ofTopic, func(c change) int32 { return c.after.ID.Index })) > maxOfTopic
		if !many {
			for _, c := range ofTopic {
				events = append(events, c.describe())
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

// summaries makes one event for all partitions that have the same transition.
func summaries(changes []change) (events []Event) {
	for _, alike := range groupBy(changes, func(c change) transition { return c.transition }) {
		var counts []topicCount
		for _, ofTopic := range groupBy(alike, func(c change) string { return c.topic.Name }) {
			counts = append(counts, topicCount{ofTopic[0].topic.Name, len(ofTopic)})
		}
		tr := alike[0].transition
		e := tr.event()
		switch {
		case len(alike) == 1:
			e = alike[0].describe()
		case len(counts) == 1:
			e.Topic, e.Text = counts[0].topic, tr.ofTopic(counts[0])
		default:
			e.Text, e.transition, e.topicCounts = fmt.Sprintf("%d topics: %s", len(counts), tr.of(len(alike))), tr, counts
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

// electionWords has, for each kind of election, its name in the API and the words that end the event's text.
var electionWords = map[metadata.ElectionKind]struct{ name, how string }{
	metadata.ISRElection:          {"isr", ", elected from the ISR"},
	metadata.EligibleElection:     {"eligible", ", elected as an eligible replica, which has every committed record"},
	metadata.PreferredElection:    {"preferred", ", as the preferred leader"},
	metadata.RequestedElection:    {"requested", ", on request"},
	metadata.ReassignmentElection: {"reassignment", ", at the end of a reassignment"},
	metadata.DiskElection:         {"disk", ", as the old leader's disk takes no writes"},
	metadata.RecoveryElection: {"recovery", ", recovered from the most complete log; " +
		"a crash costs no acknowledged records, but a power loss can cost those that no replica had synced"},
	metadata.UncleanRecovery: {"unclean-recovery", ", in an unclean recovery without the logs of the last in-sync replicas; " +
		"acknowledged records may be lost"},
	metadata.UncleanElection: {"unclean", ", in an unclean election; acknowledged records may be lost"},
}

// how says how an election chose its leader.
func (t transition) how() string {
	if t.unexplained {
		return "; format 1 does not record whether the election was unclean, but the controller's log says"
	}
	return electionWords[t.election].how
}

// event returns what all events of the transition have in common.
func (t transition) event() Event {
	return Event{Kind: t.kind, Broker: &t.broker, Election: electionWords[t.election].name}
}

// describe returns the event of a single partition.
func (c change) describe() Event {
	var text string
	switch {
	case c.kind == ISRShrink:
		text = fmt.Sprintf("broker %d left the ISR, now %s", c.broker, members(c.after.ISR))
	case c.kind == ISRGrow:
		text = fmt.Sprintf("broker %d joined the ISR, now %s", c.broker, members(c.after.ISR))
	case c.kind == Offline:
		text = fmt.Sprintf("offline, as no replica can take over from broker %d", c.broker)
	case c.wasOffline:
		text = fmt.Sprintf("back online, with broker %d as the leader%s", c.broker, c.how())
	case c.previousLeader == ids.NoNode:
		text = fmt.Sprintf("broker %d became the leader%s", c.broker, c.how())
	default:
		text = fmt.Sprintf("broker %d took over as the leader from broker %d%s", c.broker, c.previousLeader, c.how())
	}
	index := c.after.ID.Index
	e := c.event()
	e.Topic = c.topic.Name
	e.Partition = &index
	e.Text = c.topic.Describe(index) + ": " + text
	return e
}

func (t transition) ofTopic(s topicCount) string { return s.topic + ": " + t.of(s.partitions) }

func (t transition) of(n int) string {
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
	case t.wasOffline:
		return fmt.Sprintf("%s came back online, with broker %d as the leader%s", partitions, t.broker, t.how())
	}
	return fmt.Sprintf("broker %d became the leader of %s%s", t.broker, partitions, t.how())
}

func members(isr []ids.Node) string {
	if len(isr) == 0 {
		return "empty"
	}
	var list []string
	for _, id := range slices.Sorted(slices.Values(isr)) {
		list = append(list, strconv.Itoa(int(id)))
	}
	return strings.Join(list, ", ")
}

// describeBrokerChange returns what follows "Broker N", or nothing if only its addresses have changed.
func describeBrokerChange(before, after *metadata.Broker) string {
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
