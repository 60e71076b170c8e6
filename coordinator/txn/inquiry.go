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

// QueryPrefix marks the queries between nodes that must be passed to [Coordinator.Answer].
const QueryPrefix = "open-transactions "

// inquiryResponse is one broker's response to a list of inquiries. It has a verdict for each inquiry, in order.
type inquiryResponse struct {
	// Shards lists the shards that have answered. The broker has confirmed that it still led each of them.
	Shards   []coordinator.Shard `json:"shards"`
	Verdicts []verdict           `json:"verdicts"`
}

// idState is a copy of the state of a transactional id, whose current or previous producer id an inquiry names.
type idState struct {
	Status
	id    string
	start producerStart
}

// producerStart is the time at which a new producer last initialized a transactional id, and the offset of that record.
// It is zero if no producer has done so since the shard was loaded.
type producerStart struct {
	at     time.Time
	offset record.Offset
}

// loggedStatus is a status, and the offset of its record.
type loggedStatus struct {
	Status
	offset record.Offset
}

// Answer answers another broker's inquiries. The caller has removed [QueryPrefix] from the query.
func (c *Coordinator) Answer(ctx context.Context, query []byte) ([]byte, error) {
	var inquiries []inquiry
	if err := json.Unmarshal(query, &inquiries); err != nil {
		return nil, fmt.Errorf("decoding a query about open transactions: %w", err)
	}
	return json.Marshal(c.answerInquiries(ctx, inquiries))
}

// answerInquiries answers for the shards that this broker leads. A shard that fails is left out of the response.
func (c *Coordinator) answerInquiries(ctx context.Context, inquiries []inquiry) inquiryResponse {
	received, wanted := time.Now(), map[int64]bool{}
	for _, q := range inquiries {
		wanted[q.Producer.ID] = true
	}
	outcomes := coordinator.RunOnAll(ctx, c.Runtime, func(s *shard, _ *coordinator.Event) (map[int64]idState, error) {
		return s.statesOf(wanted), nil
	})
	found := inquiryResponse{Verdicts: make([]verdict, len(inquiries))}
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
			state := o.Value[q.Producer.ID]
			restarted := state.start.at.After(received.Add(-q.OpenFor))
			found.Verdicts[i] = max(found.Verdicts[i], c.verdictOn(ctx, q, state, restarted, history[q.Producer.ID]))
		}
	}
	return found
}

// statesOf finds the transactional ids that have, or last had, the wanted producer ids.
func (s *shard) statesOf(wanted map[int64]bool) map[int64]idState {
	states := map[int64]idState{}
	for _, t := range s.byID {
		for _, producerID := range [...]int64{t.ID, t.previousID} {
			if wanted[producerID] {
				states[producerID] = idState{t.Status, t.id, t.start}
			}
		}
	}
	return states
}

// historyOf reads the records of the producers of stranded transactions from a shard's log, by producer id. The status
// in memory has only the last outcome, whereas the log keeps earlier ones until it is compacted.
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

// verdictOn answers one inquiry for one shard. The state is zero if no transactional id of the shard has the producer
// id. Restarted says that a new producer has initialized the transactional id since the transaction began.
func (c *Coordinator) verdictOn(ctx context.Context, q inquiry, state idState, restarted bool, logged []loggedStatus) verdict {
	switch {
	case q.underWayIn(state.Status) && !restarted:
		return underWay
	case state.ending() && state.holds(q.Partition) && q.OpenFor < c.Config.CoordinatorWriteTimeout+coordinator.TransitTime+2*lastRetry:
		// The coordinator's first attempt to send the marker may still be running. Waiting avoids a second marker.
		return askAgain
	case !q.Stranded && state.id != "":
		return notUnderWay
	case !q.Stranded:
		return unknown
	}
	var history []Status
	for _, st := range logged {
		if !restarted || st.offset <= state.start.offset {
			history = append(history, st.Status)
		}
	}
	if decision := q.decisionIn(history); decision != unknown || state.id == "" {
		return decision
	}
	chosen := q.repairFor(state.Status, restarted)
	switch {
	case chosen == leave:
		return abortedAndBumped
	case chosen == wait || c.applyRepair(ctx, q, state, chosen) != nil:
		return askAgain
	case chosen == include:
		return underWay
	}
	return abortedAndBumped
}

var errStatusChanged = errors.New("the status has changed since the repair was chosen")

// applyRepair writes the record of an include or a fence, and returns nil once that record is committed.
func (c *Coordinator) applyRepair(ctx context.Context, q inquiry, state idState, chosen repair) error {
	_, err := c.runProducerEvent(ctx, state.id, func(s *shard, e *coordinator.Event, unused int64) (Producer, error) {
		t := s.byID[state.id]
		if t == nil || t.Producer != state.Producer || t.State != state.State || t.Started != state.Started {
			return NoProducer, errStatusChanged
		}
		if chosen == include {
			a := Addition{Transaction: replica.Transaction{Implicit: true}, Partitions: []replica.TopicPartition{q.Partition}}
			return NoProducer, s.write(e, state.id, t.extended(a, e.Now))
		}
		lost := t.Status
		lost.Epoch = min(q.Producer.Epoch, lastEpoch)
		next, err := lost.decided(false).bumped(unused)
		if err != nil {
			return NoProducer, err
		}
		return NoProducer, s.write(e, state.id, next)
	})
	return err
}
