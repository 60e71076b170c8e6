package randomwalk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareWorker is a share consumer with an open session.
type shareWorker struct {
	id    string
	epoch int32
	// held are the offsets that it has acquired and not acknowledged, in order.
	held []int64
}

// shareQueueMoves has workers acquire and acknowledge the records of one partition. Sessions stay open and fetches carry no
// acknowledgements, because Kafka does not wait for the writes that either would cause.
func (w *walk) shareQueueMoves() []move {
	const opening = "ShareFetch GroupID=$g MemberID=%s MaxBytes=1000 MaxRecords=1 Topics=[{TopicID=#t Partitions=[{Partition=0}]}]"
	w.do("topic $t")
	w.do("given AlterShareGroupOffsets GroupID=$g Topics=[{Topic=$t Partitions=[{StartOffset=0}]}]")
	workers := []*shareWorker{{id: "$m0", epoch: 1}, {id: "$m1", epoch: 1}}
	for _, c := range workers {
		w.do("await "+opening+" ~ Records=", c.id)
	}
	return []move{
		{2, func() { w.do("produce $t 0 %s", strings.Repeat("a ", 1+w.IntN(6))) }},
		{7, func() { w.shareFetch(oneOf(w, workers...)) }},
		{7, func() { w.shareAcknowledge(oneOf(w, workers...)) }},
		{1, func() { w.ask(kmsg.DescribeShareGroupOffsets, 1, "Groups=[{GroupID=$g}]") }},
	}
}

// askInSession sends a request in a worker's session, at times with the wrong epoch.
func (w *walk) askInSession(c *shareWorker, key kmsg.Key, version int16, fields string) bool {
	epoch := max(w.near(c.epoch), 1)
	if epoch == c.epoch {
		c.epoch++
	}
	return w.ask(key, version, "GroupID=$g MemberID=%s ShareSessionEpoch=%d %s", c.id, epoch, fields)
}

func (w *walk) shareFetch(c *shareWorker) {
	fields := fmt.Sprintf("MaxWaitMillis=100 MinBytes=1 MaxBytes=%d MaxRecords=%d BatchSize=%d ShareAcquireMode=%d",
		mostly(w, 100_000, 1), 1+w.IntN(8), 1+w.IntN(8), w.IntN(2))
	if !w.askInSession(c, kmsg.ShareFetch, w.version(kmsg.ShareFetch), fields) {
		return
	}
	for _, t := range w.session.Last.(*kmsg.ShareFetchResponse).Topics {
		for _, acquired := range t.Partitions[0].AcquiredRecords {
			for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
				c.held = append(c.held, offset)
			}
		}
	}
	slices.Sort(c.held)
}

// shareAcknowledge acknowledges consecutive offsets that the worker holds. Most are released, so that some reach the limit on
// deliveries.
func (w *walk) shareAcknowledge(c *shareWorker) {
	if len(c.held) == 0 {
		w.shareFetch(c)
		return
	}
	first := c.held[w.IntN(2)*w.IntN(len(c.held))]
	last := first
	for slices.Contains(c.held, last+1) && w.chance(90) {
		last++
	}
	last = mostly(w, last, last+1, first-1)
	types := []int{oneOf(w, 2, 2, 2, 2, 1, 3)}
	for mixed := w.chance(40); mixed && int64(len(types)) <= last-first; {
		types = append(types, oneOf(w, 2, 2, 2, 1, 3, 0))
	}
	fields := fmt.Sprintf("Topics=[{TopicID=#t Partitions=[{AcknowledgementBatches=[{FirstOffset=%d LastOffset=%d AcknowledgeTypes=%v}]}]}]",
		first, last, types)
	if w.askInSession(c, kmsg.ShareAcknowledge, w.version(kmsg.ShareAcknowledge), fields) {
		c.held = slices.DeleteFunc(c.held, func(offset int64) bool { return first <= offset && offset <= last })
	}
}
