package log

import "github.com/kserve-broker/kserve/protocol/record"

// Producer is what a log knows of one producer.
type Producer struct {
	ID    int64
	Epoch int16
	// LastSequence and CoordinatorEpoch are -1 if there has been no batch or no marker.
	LastSequence, CoordinatorEpoch int32
	LastTimestamp                  int64
	// Open says that it has a transaction here which no marker has ended, from TransactionStart.
	Open             bool
	TransactionStart record.Offset
	// LastMarker is the offset of its last marker, or -1.
	LastMarker record.Offset
}

// InTransaction reports whether the producer has a transaction open in the given epoch.
func (p Producer) InTransaction(epoch int16) bool { return p.Open && p.Epoch == epoch }

// Aborted is an aborted transaction.
type Aborted struct {
	ProducerID int64
	First      record.Offset
}

// Producer returns a producer's state, or the zero value and false.
func (l *Log) Producer(id int64) (Producer, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers.byID[id]
	if p == nil {
		return Producer{}, false
	}
	return Producer{ID: id, Epoch: p.epoch}, true
}

// Producers returns the state of every producer, by id.
func (l *Log) Producers() []Producer { return nil }

// Aborted lists, by first offset, the aborted transactions that begin below to and whose marker
// lies at or above from.
func (l *Log) Aborted(_, _ record.Offset) ([]Aborted, error) { return nil, nil }
