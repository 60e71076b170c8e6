package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The timestamps with which ListOffsets asks for a log's end and for its start.
const (
	Latest   = -1
	Earliest = -2
)

// View says how much of a log an [OffsetQuery] sees.
type View int

const (
	// ReadUncommitted sees what a consumer does by default: up to the high watermark.
	ReadUncommitted View = iota
	// ReadCommitted sees up to the last stable offset.
	ReadCommitted
	// LeaderLog sees up to the log end, and only the leader answers. It takes the right to replicate.
	LeaderLog
	// ReplicaLog is like LeaderLog, but a follower answers too, about its own log.
	ReplicaLog
)

// debuggingReplicaID is the replica id with which Kafka's tools ask any replica about its log.
const debuggingReplicaID = -2

// OffsetQuery is what ListOffsets asks about each partition.
type OffsetQuery struct {
	// Timestamp is a time in milliseconds, [Latest], [Earliest], or another of Kafka's special values.
	Timestamp int64
	View      View
	// Tags are sent with each partition. kserve's own are in package protocol.
	Tags kmsg.Tags
}

// ListedOffset is a broker's answer for one partition.
type ListedOffset struct {
	// Offset is -1 if no record is as late as the time that was asked for.
	Offset      int64
	LeaderEpoch record.Epoch
	Tags        kmsg.Tags
	// Err is a [Refusal], or nil.
	Err error
}

// ListOffsets puts one query about some partitions to a broker. The error means that the broker has not
// answered. With [ids.NoNode], a [Client] asks all their leaders, and the answers of some may come with the error.
func ListOffsets(
	ctx context.Context, t Transport, broker ids.Node, partitions []Partition, q OffsetQuery,
) (map[TopicPartition]ListedOffset, error) {
	listed := make(map[TopicPartition]ListedOffset, len(partitions))
	if len(partitions) == 0 {
		return listed, nil
	}
	req := kmsg.NewPtrListOffsetsRequest()
	switch q.View {
	case ReadCommitted:
		req.IsolationLevel = 1
	case LeaderLog:
		req.ReplicaID = int32(broker)
	case ReplicaLog:
		req.ReplicaID = debuggingReplicaID
	}
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: p.Partition, CurrentLeaderEpoch: int32(record.NoEpoch), Timestamp: q.Timestamp, UnknownTags: q.Tags,
		})
	}
	answer, err := t.Ask(ctx, broker, req)
	if resp, _ := answer.(*kmsg.ListOffsetsResponse); resp != nil {
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				id := TopicPartition{topic.Topic, p.Partition}
				listed[id] = ListedOffset{p.Offset, record.Epoch(p.LeaderEpoch), p.UnknownTags, Refused(p.ErrorCode, nil)}
			}
		}
	}
	return listed, err
}

// Offsets has an offset for each of some partitions.
type Offsets map[TopicPartition]int64

// Find returns nil for a partition whose offset is not known.
func (o Offsets) Find(id TopicPartition) *int64 {
	if offset, ok := o[id]; ok {
		return &offset
	}
	return nil
}

// KnownOffsets asks all leaders at once. It leaves out the partitions that have no leader, or whose leader
// does not answer or refuses, so that the others can be shown during an outage. A leader that gives a retriable
// error, as it does before it has taken up a partition, is asked again until the context ends.
func KnownOffsets(ctx context.Context, t Transport, partitions []Partition, q OffsetQuery) Offsets {
	var (
		known  = Offsets{}
		mu     sync.Mutex
		asking sync.WaitGroup
	)
	for leader, led := range byLeader(slices.DeleteFunc(slices.Clone(partitions), Partition.Offline)) {
		asking.Go(func() {
			// The error is dropped because the caller sees which partitions are absent.
			_ = Retry(ctx, backoff.New(10*time.Millisecond, time.Second), func() (bool, error) {
				listed, err := ListOffsets(ctx, t, leader, led, q)
				mu.Lock()
				defer mu.Unlock()
				done := true
				for id, answer := range listed {
					if answer.Err == nil {
						known[id] = answer.Offset
					}
					done = done && !kerr.IsRetriable(answer.Err)
				}
				return done, err
			})
		})
	}
	asking.Wait()
	return known
}

func byLeader(partitions []Partition) map[ids.Node][]Partition {
	led := map[ids.Node][]Partition{}
	for _, p := range partitions {
		led[ids.Node(p.Leader)] = append(led[ids.Node(p.Leader)], p)
	}
	return led
}
