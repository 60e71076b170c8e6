package txn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// QueryPrefix begins the queries between nodes that [Coordinator.Answer] is for.
const QueryPrefix = "open-transactions "

// findings answer a list of inquiries.
type findings struct {
	// Shards are those that have answered, each while it was known to be current.
	Shards   []coordinator.Shard `json:"shards"`
	Verdicts []verdict           `json:"verdicts"`
}

// holder is a transactional id that has, or has just had, a producer id in question.
type holder struct {
	Status
	id    string
	start producerStart
}

// producerStart is when a producer last started with a transactional id, and the offset of the record.
// It is zero if that was before the shard was loaded.
type producerStart struct {
	at     time.Time
	offset record.Offset
}

// loggedStatus is a status, and the offset of its record.
type loggedStatus struct {
	Status
	offset record.Offset
}

// Answer answers another broker's query, without its prefix.
func (c *Coordinator) Answer(ctx context.Context, query []byte) ([]byte, error) {
	var inquiries []inquiry
	if err := json.Unmarshal(query, &inquiries); err != nil {
		return nil, fmt.Errorf("decoding a query about open transactions: %w", err)
	}
	return json.Marshal(c.investigate(ctx, inquiries))
}

// investigate answers for the shards that this broker leads.
func (c *Coordinator) investigate(ctx context.Context, inquiries []inquiry) findings {
	received, wanted := time.Now(), map[int64]bool{}
	for _, q := range inquiries {
		wanted[q.Producer.ID] = true
	}
	outcomes := coordinator.RunOnAll(ctx, c.Runtime, func(s *shard, _ *coordinator.Event) (map[int64]holder, error) {
		return s.holders(wanted), nil
	})
	found := findings{Verdicts: make([]verdict, len(inquiries))}
	for _, o := range outcomes {
		if o.Err != nil {
			continue
		}
		history, err := c.historyOf(ctx, o.Shard, inquiries)
		if err != nil {
			continue
		}
		found.Shards = append(found.Shards, o.Shard)
		for i, q := range inquiries {
			h := o.Value[q.Producer.ID]
			restarted := h.start.at.After(received.Add(-q.OpenFor))
			found.Verdicts[i] = max(found.Verdicts[i], c.judge(ctx, q, h, restarted, history[q.Producer.ID]))
		}
	}
	return found
}

func (s *shard) holders(wanted map[int64]bool) map[int64]holder {
	holders := map[int64]holder{}
	for _, t := range s.byID {
		for _, producerID := range [...]int64{t.ID, t.previousID} {
			if wanted[producerID] {
				holders[producerID] = holder{t.Status, t.id, t.start}
			}
		}
	}
	return holders
}

// historyOf returns what a shard's log holds of the producers of stranded transactions. A status
// has only the last outcome, while the log keeps the earlier ones until it is compacted.
func (c *Coordinator) historyOf(ctx context.Context, at coordinator.Shard, inquiries []inquiry) (map[int64][]loggedStatus, error) {
	history := map[int64][]loggedStatus{}
	for _, q := range inquiries {
		if q.Stranded {
			history[q.Producer.ID] = nil
		}
	}
	if len(history) == 0 {
		return history, nil
	}
	return history, c.ReadLog(ctx, at, func(entry coordinator.Entry) error {
		if entry.Value == nil {
			return nil
		}
		st, err := decodeStatus(entry.Value)
		note := func(producerID int64) {
			if earlier, wanted := history[producerID]; wanted {
				history[producerID] = append(earlier, loggedStatus{st, entry.Offset})
			}
		}
		note(st.ID)
		if st.previousID != st.ID {
			note(st.previousID)
		}
		return err
	})
}

// judge answers one inquiry for one shard. The holder is zero if the shard has none.
func (c *Coordinator) judge(ctx context.Context, q inquiry, h holder, restarted bool, logged []loggedStatus) verdict {
	switch {
	case q.underWayIn(h.Status) && !restarted:
		return underWay
	case h.ending() && h.holds(q.Partition) && q.OpenFor < c.Config.CoordinatorWriteTimeout+transitTime+2*lastRetry:
		return askAgain // the coordinator may still be at its first attempt, and one marker is enough
	case !q.Stranded && h.id != "":
		return notUnderWay
	case !q.Stranded:
		return unknown
	}
	var history []Status
	for _, st := range logged {
		if !restarted || st.offset <= h.start.offset {
			history = append(history, st.Status)
		}
	}
	if decision := q.decisionIn(history); decision != unknown || h.id == "" {
		return decision
	}
	switch remedy := q.remedyIn(h.Status, restarted); {
	case remedy == leave:
		return abortedAndBumped
	case remedy == wait || c.applyRemedy(ctx, q, h, remedy) != nil:
		return askAgain
	case remedy == include:
		return underWay
	}
	return abortedAndBumped
}

var errOvertaken = errors.New("the status has changed since the remedy was chosen")

// applyRemedy returns nil once the remedy's record is committed.
func (c *Coordinator) applyRemedy(ctx context.Context, q inquiry, h holder, chosen remedy) error {
	_, err := c.assign(ctx, h.id, func(s *shard, e *coordinator.Event, unused int64) (Producer, error) {
		t := s.byID[h.id]
		if t == nil || t.Producer != h.Producer || t.State != h.State || t.Started != h.Started {
			return NoProducer, errOvertaken
		}
		if chosen == include {
			a := Addition{Transaction: replica.Transaction{Implicit: true}, Partitions: []replica.TopicPartition{q.Partition}}
			return NoProducer, s.write(e, h.id, t.extended(a, e.Now))
		}
		lost := t.Status
		lost.Epoch = min(q.Producer.Epoch, lastEpoch)
		next, err := lost.decided(false).bumped(unused)
		if err != nil {
			return NoProducer, err
		}
		return NoProducer, s.write(e, h.id, next)
	})
	return err
}
