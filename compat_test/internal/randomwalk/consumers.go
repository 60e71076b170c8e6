package randomwalk

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumer is a member of the consumer protocol (KIP-848).
type consumer struct {
	id       string
	instance string // the field that makes it static, or ""
	epoch    int32  // 0 if it is not in the group
	assigned string // as the broker last said
}

var assignedTopics = regexp.MustCompile(`Assignment=\{Topics=(\[.*\])\}`)

func (w *walk) consumerMoves() []move {
	// Otherwise Kafka assigns in the background, and at most once a second.
	w.do("given IncrementalAlterConfigs Resources=[{ResourceType=32 ResourceName=$g " +
		"Configs=[{Name=consumer.assignment.interval.ms Value=0} {Name=consumer.assignor.offload.enable Value=false}]}]")
	for i := range 1 + w.IntN(3) {
		w.group.consumers = append(w.group.consumers, &consumer{id: fmt.Sprint("$m", i), instance: w.maybe(35, fmt.Sprint("InstanceID=i", i))})
	}
	return []move{{32, func() { w.heartbeat(oneOf(w, w.group.consumers...)) }}}
}

func (w *walk) heartbeat(c *consumer) {
	epoch := w.near(c.epoch)
	var fields string
	switch {
	case c.epoch == 0 != w.odd():
		if c.instance != "" && w.chance(60) {
			c.id += "r" // it has restarted
		}
		// The range assignor has one right answer, and the uniform one many.
		epoch, fields = 0, fmt.Sprintf("RebalanceTimeoutMillis=%d SubscribedTopicNames=%s ServerAssignor=%s Topics=[] %s %s",
			mostly(w, 60000, -1), mostly(w, w.subscription(), "[]", "null"), mostly(w, "range", "range", "unheard-of"), c.instance, w.maybe(10, "RackID=r"))
	case w.chance(15) && !w.wouldDowngrade(c):
		epoch, fields = -1, c.instance
		if c.instance != "" && w.chance(60) || w.odd() {
			epoch = -2
		}
	default:
		fields = w.maybe(65, "Topics="+mostly(w, cmp.Or(c.assigned, "[]"), "[]", "[{TopicID=#t Partitions=[0 1]}]")) + " " +
			w.maybe(15, "SubscribedTopicNames="+mostly(w, w.subscription(), "[]")) + " " + w.maybe(30, mostly(w, c.instance, "InstanceID=other"))
	}
	if w.ask(kmsg.ConsumerGroupHeartbeat, w.version(kmsg.ConsumerGroupHeartbeat), "Group=$g MemberID=%s MemberEpoch=%d %s", c.id, epoch, fields) {
		answer := w.session.Last.(*kmsg.ConsumerGroupHeartbeatResponse)
		w.group.unassigned = epoch < 0
		c.epoch = max(0, answer.MemberEpoch)
		if answer.Assignment != nil {
			c.assigned = w.found(assignedTopics)
		}
	} else if codes := w.last().Codes(); slices.Contains(codes, "UNKNOWN_MEMBER_ID") || w.chance(40) {
		c.epoch = 0
	}
}

// wouldDowngrade reports whether a consumer's leaving might turn the group into a classic one with a
// member, which brokers go about differently.
func (w *walk) wouldDowngrade(leaver *consumer) bool {
	return w.group.classic.id != "" && !slices.ContainsFunc(w.group.consumers, func(c *consumer) bool { return c != leaver && c.epoch > 0 })
}
