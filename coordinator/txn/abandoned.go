package txn

import (
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol"
)

// In the older flow a request does not say which of its producer's transactions it is for. But a client keeps
// one connection to a coordinator, and opens another only when it has given that one up. So a request that
// was overtaken by its own retry shows by its connection.

// maxSenders bounds each of the two generations of senders, to a few MiB.
const maxSenders = 50_000

// ErrAbandoned is for a request whose producer has turned to a newer connection. The caller closes the
// request's connection without an answer, so that a client which does still wait there sends it again.
var ErrAbandoned = errors.New("the producer has turned to a newer connection")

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
func (c *Coordinator) VetAdd(call *protocol.Call, txn replica.Transaction) error {
	return c.senders.vet(call, txn, false, coordinator.Absence{})
}

// VetEnd returns ErrAbandoned, COORDINATOR_LOAD_IN_PROGRESS or nil, for EndTxn.
func (c *Coordinator) VetEnd(call *protocol.Call, txn replica.Transaction) error {
	return c.senders.vet(call, txn, false, c.LastAbsence(c.ShardOf(txn.ID)))
}

// VetOffsets is VetEnd for TxnOffsetCommit. The absence is that of the group's shard.
func (c *Coordinator) VetOffsets(call *protocol.Call, txn replica.Transaction, away coordinator.Absence) error {
	return c.senders.vet(call, txn, true, away)
}

func (s *senders) vet(call *protocol.Call, txn replica.Transaction, offsets bool, away coordinator.Absence) error {
	if txn.Implicit || call.Accepted.IsZero() {
		return nil
	}
	who := sender{Producer{txn.ProducerID, txn.ProducerEpoch}, maphash.String(s.seed, txn.ID), offsets}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.recent[who]
	if !known {
		last = s.older[who]
	}
	err := last.judge(call.Accepted, away)
	if errors.Is(err, ErrAbandoned) {
		return err
	}
	if s.recent == nil || !known && len(s.recent) >= maxSenders {
		s.recent, s.older = map[sender]contact{}, s.recent
	}
	s.recent[who] = contact{call.Accepted, time.Now()}
	return err
}

// judge decides on the request after the last contact, which is zero for an unknown sender.
//
// While the coordinator was away, the retry may have gone to another broker. So the first request since then on a
// connection from before is turned away, as by a coordinator that is loading. Only a client that still waits asks again.
func (last contact) judge(accepted time.Time, away coordinator.Absence) error {
	heardSinceReturn := last.accepted.Equal(accepted) && !last.heard.Before(away.Until)
	switch {
	case accepted.Before(last.accepted):
		return ErrAbandoned
	case !away.Until.IsZero() && accepted.Before(away.From) && !heardSinceReturn:
		return kerr.CoordinatorLoadInProgress
	}
	return nil
}
