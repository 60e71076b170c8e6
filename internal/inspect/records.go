package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
)

const (
	// AllPartitions stands for every partition of a topic.
	AllPartitions = -1
	// maxBrowsedPartitions bounds the work of reading a whole topic, and keeps a cursor within a few KiB.
	maxBrowsedPartitions = 256
	// readTimeout is how long a leader has for a read, which may have to decompress 256 MiB.
	readTimeout = 4 * time.Second
)

func recordQueries() []served { return []served{scanQuery, newsQuery, recordQuery} }

// Browse asks for records. They start at the first of Cursor, Time and Offset that is set, and
// otherwise are the latest.
type Browse struct {
	Topic     string
	Partition int32 // or AllPartitions
	Cursor    string
	Time      *time.Time
	Offset    *int64
	Limit     int
	Search    string
	// Wait waits a while for records, if there are none yet.
	Wait bool
}

// RecordPage is some records, in the order of their times but never against that of their offsets.
type RecordPage struct {
	Records []Record `json:"records"`
	Cursor  string   `json:"cursor"`
	// AtEnd says that each partition is either read to its high watermark or unavailable.
	AtEnd       bool              `json:"at_end"`
	Scanned     int               `json:"scanned"`
	Unavailable []UnreadPartition `json:"unavailable"`
}

// UnreadPartition is a partition that cannot be read at present. The cursor keeps its place.
type UnreadPartition struct {
	Partition int32  `json:"partition"`
	Message   string `json:"message"`
}

// Records returns a page of a topic's records.
func (c *Cluster) Records(ctx context.Context, b Browse) (RecordPage, error) {
	t, err := c.topicWith(b.Topic, b.Partition)
	if err != nil {
		return RecordPage{}, err
	}
	at, err := b.start(t)
	if err != nil {
		return RecordPage{}, err
	}
	order := scanOrder{Topic: t.ID, Since: at.since, Latest: b.Cursor == "" && b.Time == nil && b.Offset == nil, Limit: b.Limit, Search: b.Search}
	deadline, page := time.Now().Add(tailWait), c.readPage(ctx, at, order)
	for order.Latest = false; b.Wait && len(page.Records) == 0 && page.AtEnd && time.Now().Before(deadline); {
		if c.awaitNews(ctx, at, page.Unavailable, min(tailRound, time.Until(deadline))); ctx.Err() != nil {
			return page, ctx.Err()
		}
		scanned := page.Scanned
		page = c.readPage(ctx, at, order)
		page.Scanned += scanned
	}
	return page, nil
}

// topicWith finds a topic that has the partition, which may be AllPartitions.
func (c *Cluster) topicWith(name string, partition int32) (*metadata.Topic, error) {
	t := c.Metadata().TopicNamed(name)
	switch {
	case t == nil:
		return nil, fault.Refusal(fault.ErrNotFound, "there is no topic %.250q: /api/v1/topics lists them", name)
	case partition >= t.Len():
		return nil, fault.Refusal(fault.ErrNotFound, "topic %s has no partition %d: its partitions are 0 to %d", name, partition, t.Len()-1)
	}
	return t, nil
}

func (b *Browse) start(t *metadata.Topic) (at *cursor, err error) {
	if b.Cursor == "" {
		// A partition whose latest records cannot be had now joins in later, with those written from now on.
		at = &cursor{topic: t.ID, partition: b.Partition, since: time.Now().UnixMilli()}
		offset := int64(unplaced)
		if b.Time != nil {
			at.since = max(b.Time.UnixMilli(), 0)
		} else if b.Offset != nil {
			offset = *b.Offset
		}
		at.offsets = slices.Repeat([]int64{offset}, at.width(t))
	} else if at, err = parseCursor(b.Cursor, t); err != nil {
		return nil, err
	}
	switch {
	case b.Partition != AllPartitions && b.Partition != at.partition:
		return nil, fault.Refusal(fault.ErrInvalid, "the cursor was not made for partition %d alone: leave out one of the two", b.Partition)
	case len(at.offsets) > maxBrowsedPartitions:
		return nil, fault.Refusal(fault.ErrInvalid, "topic %s has %d partitions, and at most %d can be read together: pick a partition",
			t.Name, t.Len(), maxBrowsedPartitions)
	}
	return at, nil
}

// byLeader groups a cursor's positions. Those without a leader are under NoNode.
func (c *Cluster) byLeader(at *cursor) map[config.NodeID][]position {
	image, groups := c.Metadata(), map[config.NodeID][]position{}
	for i, offset := range at.offsets {
		index := at.first() + int32(i)
		leader := leaderOf(image, metadata.PartitionID{Topic: at.topic, Index: index})
		groups[leader] = append(groups[leader], position{index, offset})
	}
	return groups
}

func leaderOf(image *metadata.Image, id metadata.PartitionID) config.NodeID {
	if p := image.Partition(id); p != nil {
		return p.Leader
	}
	return metadata.NoNode
}

// askLeader is ask with a time limit, and with errors that speak of a partition's leader.
func askLeader[Q, A any](ctx context.Context, c *Cluster, q query[Q, A], leader config.NodeID, question Q) (answer A, err error) {
	if leader == metadata.NoNode {
		return answer, fault.Refusal(quorum.ErrUnreachable, "the partition has no leader: start one of its replicas")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answer, err = q.ask(ctx, c, leader, question)
	if errors.Is(err, quorum.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) {
		err = fault.Refusal(quorum.ErrUnreachable, "the partition's leader, broker %d, does not answer: try again once it is back or replaced", leader)
	} else if err != nil {
		err = fault.Refusal(quorum.ErrUnreachable, "broker %d cannot read the partition at present: %v", leader, err)
	}
	return answer, err
}

// readPage has all leaders carry out an order, and moves the cursor past the records that it returns.
func (c *Cluster) readPage(ctx context.Context, at *cursor, order scanOrder) RecordPage {
	var (
		mu     sync.Mutex
		asking sync.WaitGroup
		all    = sheet{Reached: map[int32]reach{}}
	)
	for leader, positions := range c.byLeader(at) {
		asking.Go(func() {
			own := order
			own.From = positions
			part, err := askLeader(ctx, c, scanQuery, leader, own)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				for _, p := range positions {
					all.Reached[p.Partition] = reach{Next: p.Offset, Problem: err.Error()}
				}
				return
			}
			maps.Copy(all.Reached, part.Reached)
			all.Scanned += part.Scanned
			all.take(part.Records, &own)
		})
	}
	asking.Wait()

	page := RecordPage{Records: make([]Record, len(all.Records)), AtEnd: true, Scanned: all.Scanned, Unavailable: []UnreadPartition{}}
	for i := range all.Records {
		page.Records[i] = all.Records[i].show()
	}
	if order.Latest {
		slices.Reverse(page.Records)
	}
	for i := range at.offsets {
		index := at.first() + int32(i)
		r := all.Reached[index]
		if at.offsets[i] = r.Next; r.Problem != "" {
			page.Unavailable = append(page.Unavailable, UnreadPartition{index, r.Problem})
		} else if r.Next < r.End {
			page.AtEnd = false
		}
	}
	page.Cursor = at.String()
	return page
}
