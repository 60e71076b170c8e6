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
	// Silence is a time without traffic on the connection, during which the request may have been held up. It is set
	// for a client that keeps its epoch after giving a request up.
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
	// Doubt has the transactions that are open in a partition checked with their coordinators, and ended if no marker
	// is to come. It is called with the partition's mutex held, and does not wait.
	Doubt(*Partition)
}

// VerificationGuard admits a transaction's batches to one partition (KIP-890). Without it, a late batch could open a
// transaction that no coordinator knows, and hold the last stable offset for ever.
type VerificationGuard struct {
	Transaction
	// err is why the transaction is not admitted. If it is nil and lead is set, the coordinator has confirmed the
	// transaction at some moment after that leadership's log ended at since.
	err   error
	lead  *leadership
	since record.Offset
	// image is the metadata from before the coordinator was asked.
	image *metadata.Image
}

// Err returns why the transaction was rejected, or nil. Errors about the replica, and anything that has happened
// since the verification, are left for the append to return.
func (g VerificationGuard) Err() error {
	if g.lead == nil {
		return nil
	}
	return g.err
}

// Admit returns a guard for each partition, in one exchange with the coordinator at most. The coordinator is not asked
// about the partitions to which the transaction has written already.
func (m *Manager) Admit(ctx context.Context, txn Transaction, partitions []*Partition) []VerificationGuard {
	guards := make([]VerificationGuard, len(partitions))
	var (
		unknown []*VerificationGuard
		names   []TopicPartition
	)
	for i, p := range partitions {
		guards[i] = p.verificationGuard(txn)
		if guards[i].lead != nil && guards[i].err == nil {
			unknown, names = append(unknown, &guards[i]), append(names, TopicPartition{p.logID.Topic, p.id.Index})
		}
	}
	if len(unknown) > 0 {
		for i, err := range m.Verifier.Verify(ctx, txn, names) {
			unknown[i].err = err
		}
	}
	return guards
}

// NeedsGuard reports whether a transaction's batch needs [Manager.Admit]. Only one that has already
// written to this leader does not.
func (p *Partition) NeedsGuard(txn Transaction) bool {
	g := p.verificationGuard(txn)
	return g.lead != nil || g.err != nil
}

func (p *Partition) verificationGuard(txn Transaction) VerificationGuard {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := VerificationGuard{Transaction: txn, err: p.checkRole(record.NoEpoch, true)}
	if g.err != nil {
		return g
	}
	switch state, known := p.log.Producer(txn.ProducerID); {
	case known && txn.ProducerEpoch < state.Epoch:
		g.lead, g.err = p.lead, staleEpoch(state, txn.ProducerEpoch)
	case state.InTransaction(txn.ProducerEpoch):
	case known && p.mayBeGivenUp(txn, state):
		g.lead, g.err = p.lead, ErrMaybeGivenUp
	default:
		g.lead, g.since, g.image = p.lead, p.log.Bounds().End, p.m.Image()
	}
	return g
}

func staleEpoch(state log.Producer, epoch int16) error {
	return errcode.New(kerr.InvalidProducerEpoch, "Producer %d has moved on from epoch %d to %d.", state.ID, epoch, state.Epoch)
}

// verifyBatch checks a transactional batch with the mutex held, so that no marker can come between the coordinator's
// confirmation and the append.
func (p *Partition) verifyBatch(b record.Batch, g VerificationGuard) error {
	state, known := p.log.Producer(b.ProducerID())
	switch {
	case state.InTransaction(b.ProducerEpoch()):
		return nil
	case known && b.ProducerEpoch() < state.Epoch:
		return staleEpoch(state, b.ProducerEpoch())
	case g.err != nil:
		return g.err
	case g.lead != nil && g.lead != p.lead:
		return kerr.NotLeaderForPartition
	case g.lead == nil || g.ProducerID != b.ProducerID() || g.ProducerEpoch != b.ProducerEpoch():
	case g.Implicit && !known && b.BaseSequence() > 0: // Each such transaction starts at sequence 0.
		return errcode.New(kerr.OutOfOrderSequenceNumber,
			"Producer %d began a transaction at sequence %d.", b.ProducerID(), b.BaseSequence())
	case g.Implicit, !known || state.LastMarker < g.since:
		// With transaction.version 2, the transaction's own marker would have raised the epoch. So any marker since the
		// verification belongs to an earlier transaction.
		if g.image != p.m.Image() {
			p.m.Verifier.Doubt(p) // The coordinator that confirmed may have been replaced, and its confirmation lost.
		}
		return p.checkEarlierEnded(state, b.ProducerEpoch())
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
	if err := p.checkWritable(epoch, true); err != nil {
		return AppendResult{}, err
	}
	if err := p.verifyMarker(m); err != nil {
		return AppendResult{}, err
	}
	timestamp, err := p.markerTimestamp(m, now)
	if err != nil {
		return AppendResult{}, err
	}
	batch := record.BuildMarker(m.Marker, timestamp)
	if p.cfg.Load().LogAppendTime {
		batch.SetLogAppendTime()
	}
	result, err := p.write(batch, true, now)
	if err == nil && m.Ends != nil {
		p.lead.resolved = result.next
	}
	return result, err
}

// verifyMarker rejects a marker that would end a transaction other than its own.
func (p *Partition) verifyMarker(m Marker) error {
	state, _ := p.log.Producer(m.ProducerID)
	switch {
	case m.Ends != nil && (!state.Open || p.undecided(state) != *m.Ends):
		return errcode.New(kerr.InvalidTxnState, "The transaction of producer %d has ended meanwhile.", m.ProducerID)
	case m.Bumped && state.InTransaction(m.ProducerEpoch):
		// The marker is a repeat that was delayed until the next transaction had begun (KIP-1228).
		return errcode.New(kerr.InvalidProducerEpoch, "The marker ends a transaction before producer %d's current one.", m.ProducerID)
	case m.Decided == 0:
		return nil // An operator may abort in any later epoch.
	}
	return p.checkEarlierEnded(state, m.transactionEpoch())
}

// wasAborted reports whether a producer's batch at an offset is known to be part of an aborted transaction.
func (p *Partition) wasAborted(producerID int64, at record.Offset) bool {
	aborted, _ := p.log.Aborted(at, at+1) // A batch that has been deleted is in no list.
	return slices.ContainsFunc(aborted, func(a log.AbortedTxn) bool { return a.ProducerID == producerID })
}
