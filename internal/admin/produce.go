package admin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxProducedBytes bounds a record's copies together. They are one batch, so that all or none are written.
	maxProducedBytes = 1 << 20
	// commitWait is how long a write waits for the in-sync replicas.
	commitWait = 2 * time.Second
)

// Production is a record to write, Count times.
type Production struct {
	Topic string
	// Partition may be nil, which leaves the choice to the key, or else to chance.
	Partition *int32
	Record    record.Record
	Acks      int16
	Count     int
}

// Produced is where the first copy of a record went.
type Produced struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// WriteOutcome is what is known of a write that was neither acknowledged nor refused.
type WriteOutcome string

const (
	// Uncommitted is a write that is in the leader's log, above the high watermark.
	Uncommitted WriteOutcome = "uncommitted"
	// UnknownOutcome is a write that may or may not be in the log.
	UnknownOutcome WriteOutcome = "unknown"
	// settled is a write that was acknowledged or refused.
	settled WriteOutcome = ""
)

// UnsettledWrite is a write whose records consumers may yet see.
type UnsettledWrite struct {
	Outcome   WriteOutcome `json:"outcome"`
	Partition int32        `json:"partition"`
	// LeaderEpoch is the one that the write was sent in. In a later one, a high watermark proves nothing about it.
	LeaderEpoch int32 `json:"leader_epoch"`
}

// UnsettledError is the error of an [UnsettledWrite].
type UnsettledError struct {
	Write UnsettledWrite
	cause error
}

func (e *UnsettledError) Error() string { return e.cause.Error() }
func (e *UnsettledError) Unwrap() error { return e.cause }

// Produce writes at a partition's leader. It never tries twice, which could write twice. After any
// error but an [UnsettledError], nothing is written.
func Produce(ctx context.Context, c Cluster, p Production) (Produced, error) {
	t, err := c.Topic(ctx, p.Topic)
	switch {
	case err != nil:
		return Produced{}, err
	case p.Partition != nil && int(*p.Partition) >= len(t.Partitions):
		return Produced{}, apierr.Errorf(apierr.ErrNotFound,
			"topic %s has no partition %d: its partitions are 0 to %d", t.Name, *p.Partition, len(t.Partitions)-1)
	case t.Internal:
		return Produced{}, apierr.Errorf(apierr.ErrInvalid, "only the brokers write to %s: pick another topic", t.Name)
	}
	batch, err := p.batch()
	if err != nil {
		return Produced{}, err
	}
	to := p.partitionIn(t)
	if to.Offline() {
		return Produced{}, Unavailable("nothing is written, as %s has no leader: start one of its replicas", to)
	}
	req := ProduceRequest(p.Acks, Write{to, batch})
	req.TimeoutMillis = int32(commitWait.Milliseconds())
	ctx, cancel := context.WithTimeout(ctx, 2*commitWait)
	defer cancel()
	write := UnsettledWrite{Outcome: UnknownOutcome, Partition: to.Partition, LeaderEpoch: int32(to.LeaderEpoch)}
	resp, err := c.Ask(ctx, ids.Node(to.Leader), req)
	if err != nil {
		return Produced{}, &UnsettledError{write, Unavailable(
			"it is not known whether the record is written to %s: its leader, broker %d, has not answered (%v). "+
				"Look for it before you send it again", to, to.Leader, err)}
	}
	answer := &resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	write.Outcome, err = produceOutcome(to.TopicPartition, answer)
	if write.Outcome != settled {
		return Produced{}, &UnsettledError{write, err}
	}
	return Produced{to.Partition, answer.BaseOffset}, err
}

func (p *Production) batch() (record.Batch, error) {
	size := len(p.Record.Key) + len(p.Record.Value)
	for _, h := range p.Record.Headers {
		size += len(h.Key) + len(h.Value) + 2 // their lengths
	}
	if size*p.Count > maxProducedBytes {
		return nil, apierr.Errorf(apierr.ErrInvalid, "%d copies of %d bytes exceed the limit of %d bytes: lower the count",
			p.Count, size, maxProducedBytes)
	}
	copies, now := make([]record.Record, p.Count), time.Now().UnixMilli()
	for i := range copies {
		copies[i] = p.Record
		copies[i].Offset, copies[i].Timestamp = record.Offset(i), now
	}
	return record.NewCodecs().Build(record.Plain(record.None), copies)
}

func (p *Production) partitionIn(t Topic) Partition {
	switch {
	case p.Partition != nil:
		return t.Partitions[*p.Partition]
	case p.Record.Key != nil:
		return t.Partitions[PartitionOfKey(p.Record.Key, len(t.Partitions))]
	}
	candidates := slices.DeleteFunc(slices.Clone(t.Partitions), Partition.Offline)
	if len(candidates) == 0 {
		candidates = t.Partitions
	}
	return candidates[rand.IntN(len(candidates))]
}

// PartitionOfKey returns the partition to which Java's producer sends a key, by its murmur2 hash.
func PartitionOfKey(key []byte, partitions int) int {
	return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions)
}

// produceOutcome puts a leader's answer into words, above all whether the record is in the log.
func produceOutcome(where TopicPartition, answer *kmsg.ProduceResponseTopicPartition) (WriteOutcome, error) {
	code, failed := errors.AsType[*kerr.Error](kerr.ErrorForCode(answer.ErrorCode))
	if !failed {
		return settled, nil
	}
	cause := code.Description
	if len(answer.ErrorRecords) > 0 && answer.ErrorRecords[0].ErrorMessage != nil {
		cause = *answer.ErrorRecords[0].ErrorMessage
	} else if answer.ErrorMessage != nil {
		cause = *answer.ErrorMessage
	}
	const waits = "the record is written to the leader of %s but not committed: %s (%s). " +
		"If that broker stays the leader, consumers will see the record once the high watermark passes it, so do not send it again"
	switch code {
	case kerr.RequestTimedOut:
		cause = fmt.Sprintf("not all in-sync replicas have stored it within %v", commitWait)
		return Uncommitted, apierr.Errorf(context.DeadlineExceeded, waits, where, cause, code.Message)
	case kerr.NotEnoughReplicasAfterAppend:
		return Uncommitted, apierr.Errorf(apierr.ErrConflict, waits, where, "too few replicas are left in sync", code.Message)
	case kerr.NotEnoughReplicas:
		return settled, apierr.Errorf(apierr.ErrConflict,
			"nothing is written (%s): %s Bring a replica back, or write with acks 1", code.Message, cause)
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp:
		return settled, apierr.Errorf(apierr.ErrInvalid,
			"nothing is written, as %s refuses the record (%s): %s", where, code.Message, cause)
	}
	// A broker also gives NOT_LEADER_OR_FOLLOWER and KAFKA_STORAGE_ERROR for a batch that its followers have copied.
	return UnknownOutcome, Unavailable(
		"it is not known whether the record is written to %s (%s): %s Look for it before you send it again", where, code.Message, cause)
}
