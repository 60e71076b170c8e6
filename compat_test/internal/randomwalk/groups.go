package randomwalk

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The protocols by which members may join.
const (
	classicProtocol = 1 << iota
	consumerProtocol
)

// group is the group $g.
type group struct {
	protocols int
	classic   classicMember
	consumers []*consumer
	// unassigned says that a consumer has left, and nothing has had the broker assign since.
	unassigned bool
}

func (w *walk) groupMoves() []move {
	w.group.protocols = oneOf(w, classicProtocol, classicProtocol, consumerProtocol, consumerProtocol, classicProtocol|consumerProtocol)
	moves := []move{{8, w.commitOffsets}, {6, w.fetchOffsets}, {2, w.deleteOffsets}, {6, w.describeGroup}, {2, w.deleteGroup}}
	if w.group.protocols&classicProtocol != 0 {
		moves = append(moves, w.classicMoves()...)
	}
	if w.group.protocols&consumerProtocol != 0 {
		moves = append(moves, w.consumerMoves()...)
	}
	return moves
}

func (w *walk) subscription() string {
	return oneOf(w, "[$t]", "[$t]", "[$t $u]", "[$u]")
}

// committer names one of the members, or nobody as an admin tool does.
func (w *walk) committer() string {
	choices := []string{}
	if w.group.classic.id != "" {
		choices = append(choices, w.classicIdentity())
	}
	for _, c := range w.group.consumers {
		if c.epoch > 0 {
			choices = append(choices, fmt.Sprintf("MemberID=%s Generation=%d", c.id, w.near(c.epoch)))
		}
	}
	if len(choices) == 0 || w.odd() {
		return mostly(w, "", "MemberID=$m9 Generation=1", "MemberID=$m9", "Generation=0")
	}
	return oneOf(w, choices...)
}

// near returns an epoch or generation, or at times its neighbour.
func (w *walk) near(epoch int32) int32 {
	return mostly(w, mostly(w, epoch, max(1, epoch-1)), max(1, epoch-2), epoch+1)
}

func (w *walk) offsets() string {
	return w.byTopic(w.partitions(), func(p partition) string {
		return fmt.Sprintf("{Partition=%d Offset=%d %s %s}", p.index, mostly(w, w.IntN(100), -1, -5), w.maybe(20, "LeaderEpoch=0", "LeaderEpoch=4"),
			w.maybe(25, "Metadata="+mostly(w, "note", `""`, "repeat(m 4097)")))
	})
}

func (w *walk) commitOffsets() {
	version := w.version(kmsg.OffsetCommit)
	if w.group.protocols&consumerProtocol != 0 && w.chance(80) {
		version = w.between(9, 10)
	}
	w.ask(kmsg.OffsetCommit, version, "Group=$g %s Topics=%s", w.committer(), w.offsets())
}

func (w *walk) fetchOffsets() {
	version, topics := w.version(kmsg.OffsetFetch), w.byTopic(w.partitions(), bareIndex)
	if version >= 2 && w.chance(50) {
		topics = "null"
	}
	fields := "Group=$g Topics=" + topics
	if version >= 9 && len(w.group.consumers) > 0 && w.chance(50) {
		c := oneOf(w, w.group.consumers...)
		fields += fmt.Sprintf(" MemberID=%s MemberEpoch=%d", c.id, w.near(c.epoch))
	}
	if version >= 8 {
		fields = "Groups=[{" + fields + "}]"
	}
	w.ask(kmsg.OffsetFetch, version, "%s %s", fields, w.maybe(50, "RequireStable=true"))
}

func (w *walk) deleteOffsets() {
	w.ask(kmsg.OffsetDelete, 0, "Group=$g Topics=%s", w.byTopic(w.partitions(), func(p partition) string { return fmt.Sprintf("{Partition=%d}", p.index) }))
}

func (w *walk) deleteGroup() { w.ask(kmsg.DeleteGroups, w.version(kmsg.DeleteGroups), "Groups=[$g]") }

func (w *walk) describeGroup() {
	switch {
	case w.chance(12):
		w.ask(kmsg.ListGroups, w.version(kmsg.ListGroups), "%s %s", w.maybe(50, "StatesFilter=[Stable]", "StatesFilter=[empty Reconciling]"),
			w.maybe(30, "TypesFilter=[classic]", "TypesFilter=[Consumer]"))
	case w.group.protocols&consumerProtocol != 0 && w.chance(70) || w.odd():
		w.ask(kmsg.ConsumerGroupDescribe, w.version(kmsg.ConsumerGroupDescribe), "Groups=[$g]")
	default:
		w.ask(kmsg.DescribeGroups, w.version(kmsg.DescribeGroups), "Groups=[$g] %s", w.maybe(20, "IncludeAuthorizedOperations=true"))
	}
}
