package log

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// noOffset stands for a transaction or a marker that a producer does not have.
const noOffset record.Offset = -1

// completedTxn is a transaction that has its marker.
type completedTxn struct{ first, marker record.Offset }

func (e *completedTxn) Fields(c *wire.Codec) {
	wire.Int(c, &e.first)
	wire.Int(c, &e.marker)
}

// transactions tracks the transactions that hold back a log's last stable offset.
type transactions struct {
	// ongoing has the first offset of each transaction without a marker, in order. It is not stored, because it can be
	// rebuilt from the producer entries.
	ongoing []record.Offset
	// unreplicated has the completed transactions whose marker is not yet below the high watermark, and so may still be
	// truncated. A transaction that a later one encloses is left out, so both offsets increase.
	unreplicated []completedTxn
	// replicatedEnd is the offset after the last marker that was removed from unreplicated. The high watermark has been
	// at least this high.
	replicatedEnd record.Offset
}

func (t *transactions) begin(first record.Offset) { t.ongoing = append(t.ongoing, first) }

func (t *transactions) complete(first, marker record.Offset) {
	if i, found := slices.BinarySearch(t.ongoing, first); found {
		t.ongoing = slices.Delete(t.ongoing, i, i+1)
	}
	enclosed, _ := slices.BinarySearchFunc(t.unreplicated, first, func(e completedTxn, o record.Offset) int {
		return cmp.Compare(e.first, o)
	})
	t.unreplicated = append(t.unreplicated[:enclosed], completedTxn{first, marker})
}

// onHighWatermark removes the transactions whose marker lies below the high watermark.
func (t *transactions) onHighWatermark(highWatermark record.Offset) {
	for len(t.unreplicated) > 0 && t.unreplicated[0].marker < highWatermark {
		t.replicatedEnd, t.unreplicated = t.unreplicated[0].marker+1, t.unreplicated[1:]
	}
	if len(t.unreplicated) == 0 {
		t.unreplicated = nil
	}
}

// firstUndecided returns the first offset of the earliest ongoing transaction, or limit if that is lower.
func (t *transactions) firstUndecided(limit record.Offset) record.Offset {
	if len(t.ongoing) > 0 {
		return min(limit, t.ongoing[0])
	}
	return limit
}

// lastStable returns the last stable offset. A transaction whose beginning was deleted holds it at the log start
// offset. The caller holds mu.
func (l *Log) lastStable() record.Offset {
	t := &l.producers.transactions
	o := t.firstUndecided(l.highWatermark)
	if len(t.unreplicated) > 0 {
		o = min(o, t.unreplicated[0].first)
	}
	return max(o, l.startOffset)
}

// Producer is what a log knows of one producer.
type Producer struct {
	ID    int64
	Epoch int16
	// LastSequence is -1 if the producer has sent no batch in this epoch. CoordinatorEpoch is -1 if it has no marker.
	LastSequence, CoordinatorEpoch int32
	// LastTimestamp is the maximum timestamp of its last batch or marker.
	LastTimestamp int64
	// Open says that it has a transaction in this log that no marker has ended. TransactionStart is that transaction's
	// first offset, or -1 if none is open.
	Open             bool
	TransactionStart record.Offset
	// LastMarker is the offset of its last marker, or -1.
	LastMarker record.Offset
}

// InTransaction reports whether the producer has a transaction open in the given epoch.
func (p Producer) InTransaction(epoch int16) bool { return p.Open && p.Epoch == epoch }

func (p *producerEntry) describe() Producer {
	return Producer{
		ID: p.id, Epoch: p.epoch, LastSequence: p.lastBatch().lastSequence, CoordinatorEpoch: p.coordinatorEpoch,
		LastTimestamp: p.timestamp, Open: p.inTransaction(), TransactionStart: p.txnFirstOffset, LastMarker: p.lastMarker,
	}
}

// Producer returns a producer's state, or the zero value and false.
func (l *Log) Producer(id int64) (Producer, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers.byID[id]
	if p == nil {
		return Producer{}, false
	}
	return p.describe(), true
}

// Producers returns the state of every producer, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	all := make([]Producer, 0, len(l.producers.byID))
	for _, p := range l.producers.byID {
		all = append(all, p.describe())
	}
	l.mu.Unlock()
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// OpenTransactions returns the producers that have a transaction open, in no order.
func (l *Log) OpenTransactions() (open []Producer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.producers.transactions.ongoing) == 0 {
		return nil
	}
	for _, p := range l.producers.byID {
		if p.inTransaction() {
			open = append(open, p.describe())
		}
	}
	return open
}
