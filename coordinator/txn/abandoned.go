package txn

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// abandonedAfter is the least silence on one connection after which a client's next one replaces it. A
	// pool opens another only while all that it has are busy, and so within a few round trips of an answer.
	abandonedAfter = time.Second
	// maxSenders bounds each of the two generations of senders, to a few MiB.
	maxSenders = 50_000
)

// Request is a kind of request in the older flow.
type Request int8

// A client sends the first two on one connection, and may send the third on another.
const (
	AddRequest    Request = iota // AddPartitionsToTxn and AddOffsetsToTxn
	EndRequest                   // EndTxn
	OffsetRequest                // TxnOffsetCommit
)

// sender is a producer of the older flow, as a client of either its own coordinator or a group's.
type sender struct {
	Producer
	id      uint64 // a hash of the transactional id, which is what the client was authorized for
	offsets bool
}

// contact is when a sender's newest connection was accepted, and when its last request came.
type contact struct{ accepted, heard time.Time }

// senders belongs to the broker and not to a shard, so that it outlasts a coordinator's moves.
type senders struct {
	seed maphash.Seed

	mu            sync.Mutex
	recent, older map[sender]contact
}

// Abandoned reports whether a request came on a connection that its producer seems to have given up. It may
// then be meant for an earlier transaction, which in the older flow nothing else shows. The caller closes
// the connection without an answer, so that a client which does still wait sends the request again.
func (c *Coordinator) Abandoned(call *protocol.Call, txn replica.Transaction, kind Request) bool {
	if txn.Implicit {
		return false
	}
	accepted, silentSince := call.Silence()
	if accepted.IsZero() {
		return false
	}
	var ledSince time.Time
	if kind == EndRequest {
		ledSince = c.ledSince(txn.ID)
	}
	s := &c.senders
	who := sender{Producer{txn.ProducerID, txn.ProducerEpoch}, maphash.String(s.seed, txn.ID), kind == OffsetRequest}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.recent[who]
	if !known {
		last = s.older[who]
	}
	if last.outdates(silentSince, ledSince) {
		return true
	}
	if last.accepted.After(accepted) {
		accepted = last.accepted
	}
	if s.recent == nil || !known && len(s.recent) >= maxSenders {
		s.recent, s.older = map[sender]contact{}, s.recent
	}
	s.recent[who] = contact{accepted, time.Now()}
	return false
}

// outdates judges a request that ends a connection's silence. Either the producer has turned to a connection
// that it opened well into that silence, or the coordinator came here well into it, and the producer may
// have gone on at another broker. The contact is zero for an unknown sender, and ledSince if it does not count.
func (last contact) outdates(silentSince, ledSince time.Time) bool {
	givenUp := silentSince.Add(abandonedAfter)
	return !last.accepted.Before(givenUp) || !ledSince.Before(givenUp) && last.heard.Before(ledSince)
}

// ledSince returns when this broker's present term as a transactional id's coordinator began, or zero.
func (c *Coordinator) ledSince(id string) time.Time {
	state := lookUp(c.Replicas.Image(), replica.TopicPartition{Topic: c.Topic.Name, Index: int32(c.ShardOf(id))})
	if state == nil {
		return time.Time{}
	}
	p, err := c.Replicas.Partition(state.ID)
	if err != nil {
		return time.Time{}
	}
	return p.LedSince()
}
