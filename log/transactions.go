package log

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// noOffset stands for a transaction or a marker that a producer does not have.
const noOffset record.Offset = -1

// endedTransaction is a transaction that has its marker.
type endedTransaction struct{ first, marker record.Offset }

func (e *endedTransaction) Fields(c *wire.Codec) {
	wire.Int(c, &e.first)
	wire.Int(c, &e.marker)
}

// transactions are those that hold back a log's last stable offset.
type transactions struct {
	// open has the first offset of each that has no marker, in order. The producers tell the same, so
	// it is not stored.
	open []record.Offset
	// ended are those whose marker may yet be truncated. It leaves out any that a later one encloses,
	// so both offsets rise, and it is no longer than the log above the high watermark has markers.
	ended []endedTransaction
	// settled is the end of the last marker that has left ended. The high watermark was there once.
	settled record.Offset
}

func (t *transactions) begin(first record.Offset) { t.open = append(t.open, first) }

func (t *transactions) end(first, marker record.Offset) {
	if i, found := slices.BinarySearch(t.open, first); found {
		t.open = slices.Delete(t.open, i, i+1)
	}
	enclosed, _ := slices.BinarySearchFunc(t.ended, first, func(e endedTransaction, o record.Offset) int { return cmp.Compare(e.first, o) })
	t.ended = append(t.ended[:enclosed], endedTransaction{first, marker})
}

// settle lets go of the transactions whose marker lies below the high watermark.
func (t *transactions) settle(highWatermark record.Offset) {
	for len(t.ended) > 0 && t.ended[0].marker < highWatermark {
		t.settled, t.ended = t.ended[0].marker+1, t.ended[1:]
	}
	if len(t.ended) == 0 {
		t.ended = nil
	}
}

// decided returns the offset, at most limit, below which every transaction has its marker.
func (t *transactions) decided(limit record.Offset) record.Offset {
	if len(t.open) > 0 {
		return min(limit, t.open[0])
	}
	return limit
}

// stable returns the last stable offset. A transaction whose beginning was deleted holds it at the
// log's start. The caller holds mu.
func (l *Log) stable() record.Offset {
	t := &l.producers.transactions
	o := t.decided(l.highWatermark)
	if len(t.ended) > 0 {
		o = min(o, t.ended[0].first)
	}
	return max(o, l.start())
}

// Producer is what a log knows of one producer.
type Producer struct {
	ID    int64
	Epoch int16
	// LastSequence is -1 if it has sent no batch in this epoch, and CoordinatorEpoch if it has no marker.
	LastSequence, CoordinatorEpoch int32
	// LastTimestamp is the greatest in its last batch or marker.
	LastTimestamp int64
	// Open says that it has a transaction here which no marker has ended, from TransactionStart.
	// Otherwise that is -1.
	Open             bool
	TransactionStart record.Offset
	// LastMarker is the offset of its last marker, or -1.
	LastMarker record.Offset
}

// InTransaction reports whether the producer has a transaction open in the given epoch.
func (p Producer) InTransaction(epoch int16) bool { return p.Open && p.Epoch == epoch }

func (p *producer) describe() Producer {
	return Producer{
		ID: p.id, Epoch: p.epoch, LastSequence: p.lastSent().lastSequence, CoordinatorEpoch: p.coordinatorEpoch,
		LastTimestamp: p.timestamp, Open: p.open(), TransactionStart: p.transaction, LastMarker: p.marker,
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
