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

// In the older flow, a request does not say which of its producer's transactions it belongs to. If a request is delayed
// until its own retry has been served, it could therefore act on the producer's next transaction. But a client closes a
// connection before it retries on another one. So the broker briefly holds a request whose retry may have come first,
// and drops the request if its connection turns out to be closed.

// maxTrackedClients bounds each of the two generations of a clientTracker to a few MiB.
const maxTrackedClients = 50_000

// ErrAbandoned means that the producer no longer waits for the request. The caller closes the connection without a
// response.
var ErrAbandoned = errors.New("the producer has given the request up")

// clientKey identifies a producer of the older flow as a client of one coordinator. Some clients keep one connection to
// the transaction coordinator and another to the group coordinator, even if both are on the same broker.
type clientKey struct {
	Producer
	id      uint64 // a hash of the transactional id, which is what the client was authorized for
	offsets bool   // true for requests to the group coordinator
}

// lastRequest has the times at which a client's latest request was received and at which its connection was accepted.
type lastRequest struct{ accepted, received time.Time }

// clientTracker remembers each client's last request. It belongs to the broker and not to a shard, so that it survives
// when a coordinator moves away and back.
type clientTracker struct {
	seed maphash.Seed

	mu            sync.Mutex
	recent, older map[clientKey]lastRequest
}

// RejectAbandonedAdd returns ErrAbandoned if the producer has given up an AddPartitionsToTxn or AddOffsetsToTxn request,
// and otherwise nil.
func (c *Coordinator) RejectAbandonedAdd(ctx context.Context, call *protocol.Call, txn replica.Transaction) error {
	return c.clients.rejectAbandoned(ctx, call, txn, false, coordinator.Absence{})
}

// RejectAbandonedEnd is RejectAbandonedAdd for EndTxn.
func (c *Coordinator) RejectAbandonedEnd(ctx context.Context, call *protocol.Call, txn replica.Transaction) error {
	return c.clients.rejectAbandoned(ctx, call, txn, false, c.LastAbsence(c.ShardOf(txn.ID)))
}

// RejectAbandonedOffsets is RejectAbandonedAdd for TxnOffsetCommit. The caller passes the last absence of the group's
// shard.
func (c *Coordinator) RejectAbandonedOffsets(
	ctx context.Context, call *protocol.Call, txn replica.Transaction, absence coordinator.Absence,
) error {
	return c.clients.rejectAbandoned(ctx, call, txn, true, absence)
}

func (s *clientTracker) rejectAbandoned(
	ctx context.Context, call *protocol.Call, txn replica.Transaction, offsets bool, absence coordinator.Absence,
) error {
	if txn.Implicit || call.Accepted.IsZero() {
		return nil
	}
	client := clientKey{Producer{txn.ProducerID, txn.ProducerEpoch}, maphash.String(s.seed, txn.ID), offsets}
	if s.last(client).mayHaveOvertaken(call.Accepted, absence) && !call.ClientWaits(ctx) {
		return ErrAbandoned
	}
	s.remember(client, lastRequest{call.Accepted, time.Now()})
	return nil
}

// last returns the zero value for an unknown client.
func (s *clientTracker) last(client clientKey) lastRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, known := s.recent[client]; known {
		return last
	}
	return s.older[client]
}

func (s *clientTracker) remember(client clientKey, now lastRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil || len(s.recent) >= maxTrackedClients {
		s.recent, s.older = map[clientKey]lastRequest{}, s.recent
	}
	s.recent[client] = now
}

// mayHaveOvertaken reports whether the retry of a request, whose connection was accepted at the given time, may have
// been served already. The retry could have come on a newer connection, or gone to another broker while that one was the
// coordinator.
func (last lastRequest) mayHaveOvertaken(accepted time.Time, absence coordinator.Absence) bool {
	heardSinceReturn := last.accepted.Equal(accepted) && !last.received.Before(absence.Until)
	spansAbsence := !absence.Until.IsZero() && accepted.Before(absence.From)
	return accepted.Before(last.accepted) || spansAbsence && !heardSinceReturn
}
