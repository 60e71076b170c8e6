package replica

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Transaction is a producer's claim to have a transaction open.
type Transaction struct {
	ID            string
	ProducerID    int64
	ProducerEpoch int16
	// Implicit is transaction.version 2, in which writing to a partition adds it to the transaction
	// and every transaction has an epoch of its own (KIP-890).
	Implicit bool
	// Silence is one in which the request may have been held up, for a client that keeps its epoch after giving a request up.
	Silence protocol.Silence
}

// TopicPartition names a partition as transactions do.
type TopicPartition struct {
	Topic string
	Index int32
}

// TxnVerifier asks the coordinator of a transaction, wherever that is.
type TxnVerifier interface {
	// Verify returns, for each partition, nil if the transaction is open and holds it. For an
	// implicit one it adds the partitions first. Otherwise the error is that of AddPartitionsToTxn
	// version 5, or COORDINATOR_NOT_AVAILABLE if the coordinator cannot be asked.
	Verify(context.Context, Transaction, []TopicPartition) []error
	// Doubt has the transactions that are open in a partition checked with their coordinators, and
	// ended if no marker is to come. It is called under the partition's lock, and does not wait.
	Doubt(*Partition)
}

// VerificationGuard admits a transaction's batches to one partition. Without the check, a late batch could
// open a transaction that no coordinator knows, and hold the last stable offset for ever.
type VerificationGuard struct {
	Transaction
	// err is why there is no admission. If instead lead is set, the coordinator has vouched for the
	// transaction at some moment after that leadership's log ended at since.
	err   error
	lead  *leadership
	since record.Offset
	// image is the metadata from before the coordinator was asked.
	image *metadata.Image
}

// Refusal returns why the transaction was turned away, or nil. What is amiss with the replica, or
// has happened since, shows in the append.
func (t VerificationGuard) Refusal() error {
	if t.lead == nil {
		return nil
	}
	return t.err
}

// Admit returns a ticket for each partition, in one exchange with the coordinator at most. None is
// needed where the transaction has written already.
func (m *Manager) Admit(ctx context.Context, txn Transaction, partitions []*Partition) []VerificationGuard {
	tickets := make([]VerificationGuard, len(partitions))
	var (
		unknown []*VerificationGuard
		names   []TopicPartition
	)
	for i, p := range partitions {
		tickets[i] = p.ticket(txn)
		if tickets[i].lead != nil && tickets[i].err == nil {
			unknown, names = append(unknown, &tickets[i]), append(names, TopicPartition{p.logID.Topic, p.id.Index})
		}
	}
	if len(unknown) > 0 {
		for i, err := range m.Verifier.Verify(ctx, txn, names) {
			unknown[i].err = err
		}
	}
	return tickets
}

// NeedsTicket reports whether a transaction's batch needs [Manager.Admit]. Only one that has already
// written to this leader does not.
func (p *Partition) NeedsTicket(txn Transaction) bool {
	t := p.ticket(txn)
	return t.lead != nil || t.err != nil
}

func (p *Partition) ticket(txn Transaction) VerificationGuard {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := VerificationGuard{Transaction: txn, err: p.check(record.NoEpoch, true)}
	if t.err != nil {
		return t
	}
	switch state, known := p.log.Producer(txn.ProducerID); {
	case known && txn.ProducerEpoch < state.Epoch:
		t.lead, t.err = p.lead, staleEpoch(state, txn.ProducerEpoch)
	case state.InTransaction(txn.ProducerEpoch):
	case known && p.mayBeGivenUp(txn, state):
		t.lead, t.err = p.lead, ErrMaybeGivenUp
	default:
		t.lead, t.since, t.image = p.lead, p.log.Bounds().End, p.m.Image()
	}
	return t
}

func staleEpoch(state log.Producer, epoch int16) error {
	return errcode.New(kerr.InvalidProducerEpoch, "Producer %d has moved on from epoch %d to %d.", state.ID, epoch, state.Epoch)
}

// admits checks a transactional batch under the append lock, so that no marker can slip in between
// the coordinator's word and the append.
func (p *Partition) admits(b record.Batch, t VerificationGuard) error {
	state, known := p.log.Producer(b.ProducerID())
	switch {
	case state.InTransaction(b.ProducerEpoch()):
		return nil
	case known && b.ProducerEpoch() < state.Epoch:
		return staleEpoch(state, b.ProducerEpoch())
	case t.err != nil:
		return t.err
	case t.lead != nil && t.lead != p.lead:
		return kerr.NotLeaderForPartition
	case t.lead == nil || t.ProducerID != b.ProducerID() || t.ProducerEpoch != b.ProducerEpoch():
	case t.Implicit && !known && b.BaseSequence() > 0: // each of its transactions counts from 0
		return errcode.New(kerr.OutOfOrderSequenceNumber, "Producer %d began a transaction at sequence %d.", b.ProducerID(), b.BaseSequence())
	case t.Implicit, !known || state.LastMarker < t.since:
		// An implicit one's own marker would have raised the epoch, so any other ended its predecessor.
		if t.image != p.m.Image() {
			p.m.Verifier.Doubt(p) // the coordinator that vouched may have been replaced, and its word lost
		}
		return p.awaitsEarlier(state, b.ProducerEpoch())
	}
	return errcode.New(kerr.InvalidTxnState, "Producer %d has no open transaction on %s.", b.ProducerID(), p.logID)
}

// Marker is a coordinator's order to end a transaction.
type Marker struct {
	record.Marker
	// Bumped says that the marker's epoch is one above its transaction's, as in
	// transaction.version 2.
	Bumped bool
	// Decided is when the coordinator decided, in Unix milliseconds, or 0 if the sender does not say.
	Decided int64
	// Ends, if set, is the only transaction that the marker may be written for.
	Ends *Undecided
}

// transactionEpoch returns the epoch of the transaction that the marker is for.
func (m Marker) transactionEpoch() int16 {
	if m.Bumped {
		return m.ProducerEpoch - 1
	}
	return m.ProducerEpoch
}

// AppendMarker appends a marker in the given leader epoch, or in any if that is NoEpoch.
func (p *Partition) AppendMarker(epoch record.Epoch, m Marker) (AppendResult, error) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.writable(epoch, true); err != nil {
		return AppendResult{}, err
	}
	if err := p.admitsMarker(m); err != nil {
		return AppendResult{}, err
	}
	timestamp, err := p.placeMarker(m, now)
	if err != nil {
		return AppendResult{}, err
	}
	batch := record.BuildMarker(m.Marker, timestamp)
	if p.cfg.Load().LogAppendTime {
		batch.SetLogAppendTime()
	}
	receipt, err := p.write(batch, true, now)
	if err == nil && m.Ends != nil {
		p.lead.resolved = receipt.next
	}
	return receipt, err
}

// admitsMarker refuses a marker that would end another transaction than its own.
func (p *Partition) admitsMarker(m Marker) error {
	state, _ := p.log.Producer(m.ProducerID)
	switch {
	case m.Ends != nil && (!state.Open || p.undecided(state) != *m.Ends):
		return errcode.New(kerr.InvalidTxnState, "The transaction of producer %d has ended meanwhile.", m.ProducerID)
	case m.Bumped && state.InTransaction(m.ProducerEpoch):
		// A repeat that was delayed until the next transaction had begun (KIP-1228).
		return errcode.New(kerr.InvalidProducerEpoch, "The marker ends a transaction before producer %d's current one.", m.ProducerID)
	case m.Decided == 0:
		return nil // an operator may abort in any later epoch
	}
	return p.awaitsEarlier(state, m.transactionEpoch())
}

// wasAborted reports whether a producer's batch at an offset is known to be part of an aborted transaction.
func (p *Partition) wasAborted(producerID int64, at record.Offset) bool {
	aborted, _ := p.log.Aborted(at, at+1) // a batch that has been deleted is in no list
	return slices.ContainsFunc(aborted, func(a log.Aborted) bool { return a.ProducerID == producerID })
}
