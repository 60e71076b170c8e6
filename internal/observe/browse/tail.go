package browse

import (
	"context"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// tailWait is how long a call waits for records.
	tailWait = 5 * time.Second
	// A wait in another process cannot be called off, and takes one of that node's few places for
	// queries. So each lasts tailRound at most, and one begins no sooner than tailPace after the last.
	// The rounds also bring in partitions that have got a leader again.
	tailRound, tailPace = time.Second, 200 * time.Millisecond
)

// position is the next offset to read in a partition.
type position struct {
	Partition int32
	Offset    int64
}

type waitRequest struct {
	Topic metadata.UUID
	From  []position
	Wait  time.Duration
}

// waitQuery is answered as soon as one of the partitions has something to read, or an error.
var waitQuery = query.Query[waitRequest, struct{}]{Name: "records-wait", Answer: waitForRecords}

func waitForRecords(ctx context.Context, n *query.Node, o waitRequest) (struct{}, error) {
	var cursors []admin.Cursor
	for _, at := range o.From {
		p := admin.Partition{TopicPartition: admin.TopicPartition{Partition: at.Partition}, TopicID: o.Topic}
		cursors = append(cursors, admin.CursorAt(p, record.Offset(at.Offset)))
	}
	_, err := n.Ask(ctx, admin.FetchRequest(admin.FetchOptions{MaxBytes: fetchBytes, Wait: o.Wait}, cursors...))
	return struct{}{}, err
}

// awaitRecords returns once a partition may have records past the high watermark that it had, or the wait is over.
func (c Browser) awaitRecords(ctx context.Context, topic metadata.UUID, watermarks map[int32]int64, wait time.Duration) {
	pace := time.NewTimer(min(tailPace, wait))
	defer pace.Stop()
	round, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var asking sync.WaitGroup
	for leader, led := range byLeader(c.Metadata(), topic, watermarks) {
		req := waitRequest{Topic: topic, Wait: wait}
		for index, watermark := range led {
			req.From = append(req.From, position{index, watermark})
		}
		asking.Go(func() {
			defer cancel()
			_, _ = waitQuery.Ask(round, c, leader, req) // the next read reports what is wrong
		})
	}
	<-round.Done()
	asking.Wait()
	select {
	case <-pace.C:
	case <-ctx.Done():
	}
}
