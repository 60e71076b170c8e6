package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// tailWait is how long a call waits for records.
	tailWait = 5 * time.Second
	// A wait in another process cannot be called off, and takes one of that node's few places for
	// queries. So each lasts tailRound at most, and one begins no sooner than tailPace after the last.
	// The rounds also bring in partitions that have got a leader again.
	tailRound, tailPace = time.Second, 200 * time.Millisecond
)

type newsOrder struct {
	Topic metadata.UUID
	From  []position
	Wait  time.Duration
}

// newsQuery is answered as soon as one of the partitions has something to read, or an error.
var newsQuery = query[newsOrder, struct{}]{name: "records-wait", answer: func(ctx context.Context, n *Node, o newsOrder) (struct{}, error) {
	_, err := n.Ask(ctx, fetchAt(o.Topic, o.Wait, o.From...))
	return struct{}{}, err
}}

// awaitNews returns once there may be records after the cursor, or the wait is over.
func (c *Cluster) awaitNews(ctx context.Context, at *cursor, except []UnreadPartition, wait time.Duration) {
	pace := time.NewTimer(min(tailPace, wait))
	defer pace.Stop()
	round, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var asking sync.WaitGroup
	for leader, positions := range c.byLeader(at) {
		positions = slices.DeleteFunc(positions, func(p position) bool {
			return slices.ContainsFunc(except, func(u UnreadPartition) bool { return u.Partition == p.Partition })
		})
		if len(positions) > 0 {
			asking.Go(func() {
				defer cancel()
				_, _ = newsQuery.ask(round, c, leader, newsOrder{at.topic, positions, wait}) // the next read reports what is wrong
			})
		}
	}
	<-round.Done()
	asking.Wait()
	select {
	case <-pace.C:
	case <-ctx.Done():
	}
}
