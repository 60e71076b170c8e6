package randomwalk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareConsumer is a member of a share group (KIP-932).
type shareConsumer struct {
	id    string
	epoch int32 // 0 if it is not in the group
	// subscriptions are those that it chooses among.
	subscriptions []string
}

// shareGroupMoves has topics of its own, on which the assignor has one right answer: $t has a single partition, and only one
// member ever subscribes to $u.
func (w *walk) shareGroupMoves() []move {
	w.do("topic $t")
	w.do("topic $u 2")
	// Otherwise Kafka assigns in the background, and at most once a second.
	w.do("given IncrementalAlterConfigs Resources=[{ResourceType=32 ResourceName=$g " +
		"Configs=[{Name=share.assignment.interval.ms Value=0} {Name=share.assignor.offload.enable Value=false}]}]")
	members := []*shareConsumer{{id: "$m0", subscriptions: []string{"[$t]", "[$u]", "[$t $u]"}}}
	for i := range w.IntN(3) {
		members = append(members, &shareConsumer{id: fmt.Sprint("$m", i+1), subscriptions: []string{"[$t]", "[$t $missing]"}})
	}
	ask := func(key kmsg.Key, fields ...string) func() {
		return func() { w.ask(key, w.version(key), "%s", oneOf(w, fields...)) }
	}
	return []move{
		{12, func() { w.shareHeartbeat(oneOf(w, members...)) }},
		{2, func() { w.do("produce %s a b", oneOf(w, "$t 0", "$u 0", "$u 1")) }},
		{4, w.alterShareOffsets},
		{3, ask(kmsg.ShareGroupDescribe, "GroupIDs=[$g]", "GroupIDs=[$g $g2]")},
		{4, ask(kmsg.DescribeShareGroupOffsets, "Groups=[{GroupID=$g}]",
			"Groups=[{GroupID=$g Topics=[{Topic=$u Partitions=[1 0]} {Topic=$t Partitions=[0]}]}]")},
		{2, ask(kmsg.DeleteShareGroupOffsets, "GroupID=$g Topics=[{Topic=$t}]", "GroupID=$g Topics=[{Topic=$u} {Topic=$missing}]")},
		{1, ask(kmsg.DeleteGroups, "Groups=[$g]")},
		{1, ask(kmsg.ListGroups, "")},
	}
}

func (w *walk) alterShareOffsets() {
	partition := oneOf(w, "$t Partitions=[{Partition=0", "$u Partitions=[{Partition=0", "$u Partitions=[{Partition=1")
	partition = mostly(w, partition, "$t Partitions=[{Partition=1", "$missing Partitions=[{Partition=0")
	w.ask(kmsg.AlterShareGroupOffsets, 0, "GroupID=$g Topics=[{Topic=%s StartOffset=%d}]}]", partition, w.IntN(5))
}

func (w *walk) shareHeartbeat(c *shareConsumer) {
	epoch, subscription := w.near(c.epoch), "null"
	switch {
	case c.epoch == 0 != w.odd():
		epoch, subscription = 0, mostly(w, oneOf(w, c.subscriptions...), "[]", "null")
	case w.chance(35):
		epoch = -1
	case w.chance(25):
		subscription = mostly(w, oneOf(w, c.subscriptions...), "[]")
	}
	fields := fmt.Sprintf("MemberID=%s MemberEpoch=%d SubscribedTopicNames=%s %s", c.id, epoch, subscription, w.maybe(10, "RackID=r"))
	if !w.ask(kmsg.ShareGroupHeartbeat, 1, "GroupID=$g %s", fields) {
		if slices.Contains(w.last().Codes(), "UNKNOWN_MEMBER_ID") || w.chance(40) {
			c.epoch = 0
		}
		return
	}
	c.epoch = max(0, w.session.Last.(*kmsg.ShareGroupHeartbeatResponse).MemberEpoch)
	// The partitions are initialized after the answer.
	for _, last := range []struct{ topic, pattern string }{{"$t", `TopicID=#t`}, {"$u", `TopicID=#u Partitions=\[{[^}]*}.{`}} {
		if c.epoch > 0 && strings.Contains(subscription, last.topic) {
			w.do("await DescribeShareGroupOffsets Groups=[{GroupID=$g}] ~ %s", last.pattern)
		}
	}
}
