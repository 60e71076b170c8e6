package txn

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol"
)

// In the older flow a request does not say which of its producer's transactions it is for. But a client closes a
// connection before it repeats a request on another. So a request that its own retry may have overtaken is
// held for a moment, and dropped if the end of its connection follows it.

// maxSenders bounds each of the two generations of senders, to a few MiB.
const maxSenders = 50_000

// ErrAbandoned is for a request that its producer has given up. The caller closes the connection without an answer.
var ErrAbandoned = errors.New("the producer has given the request up")

// sender is a producer of the older flow, as a client of either its own coordinator or a group's. Some clients
// keep a connection for each, also to one broker.
type sender struct {
	Producer
	id      uint64 // a hash of the transactional id, which is what the client was authorized for
	offsets bool
}

// contact is when a request's connection was accepted, and when the request came.
type contact struct{ accepted, heard time.Time }

// senders has each sender's last contact. It belongs to the broker and not to a shard, so that it outlasts a
// coordinator's moves.
type senders struct {
	seed maphash.Seed

	mu            sync.Mutex
	recent, older map[sender]contact
}

// VetAdd returns ErrAbandoned or nil, for AddPartitionsToTxn and AddOffsetsToTxn.
func (c *Coordinator) VetAdd(ctx context.Context, call *protocol.Call, txn replica.Transaction) error {
	return c.senders.vet(ctx, call, txn, false, coordinator.Absence{})
}

// VetEnd is VetAdd for EndTxn.
func (c *Coordinator) VetEnd(ctx context.Context, call *protocol.Call, txn replica.Transaction) error {
	return c.senders.vet(ctx, call, txn, false, c.LastAbsence(c.ShardOf(txn.ID)))
}

// VetOffsets is VetAdd for TxnOffsetCommit. The absence is that of the group's shard.
func (c *Coordinator) VetOffsets(ctx context.Context, call *protocol.Call, txn replica.Transaction, away coordinator.Absence) error {
	return c.senders.vet(ctx, call, txn, true, away)
}

func (s *senders) vet(ctx context.Context, call *protocol.Call, txn replica.Transaction, offsets bool, away coordinator.Absence) error {
	if txn.Implicit || call.Accepted.IsZero() {
		return nil
	}
	who := sender{Producer{txn.ProducerID, txn.ProducerEpoch}, maphash.String(s.seed, txn.ID), offsets}
	if s.last(who).mayHaveOvertaken(call.Accepted, away) && !call.ClientWaits(ctx) {
		return ErrAbandoned
	}
	s.note(who, contact{call.Accepted, time.Now()})
	return nil
}

// last returns the zero contact for an unknown sender.
func (s *senders) last(who sender) contact {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, known := s.recent[who]; known {
		return last
	}
	return s.older[who]
}

func (s *senders) note(who sender, now contact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil || len(s.recent) >= maxSenders {
		s.recent, s.older = map[sender]contact{}, s.recent
	}
	s.recent[who] = now
}

// mayHaveOvertaken reports whether a request's retry may have come first: on a newer connection, or at another
// broker while the coordinator was away.
func (last contact) mayHaveOvertaken(accepted time.Time, away coordinator.Absence) bool {
	heardSinceReturn := last.accepted.Equal(accepted) && !last.heard.Before(away.Until)
	spansAbsence := !away.Until.IsZero() && accepted.Before(away.From)
	return accepted.Before(last.accepted) || spansAbsence && !heardSinceReturn
}
