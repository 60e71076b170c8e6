package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// markerTimestamp returns the time to store a marker with. Before transaction.version 2, a producer's transactions
// differ in nothing but their times. Their markers therefore get the coordinator's time, which no other broker's clock
// can contradict. It returns an error for such a marker that was delayed until the producer's next transaction had
// begun.
//
// A coordinator gives each of a producer's decisions a later time than the one before, and the log fences earlier
// coordinators. So a marker is a repeat if the last one has the same coordinator epoch and is not older.
func (p *Partition) markerTimestamp(m Marker, now time.Time) (timestamp int64, _ error) {
	if m.Bumped || m.Decided == 0 {
		return now.UnixMilli(), nil
	}
	state, known := p.log.Producer(m.ProducerID)
	mayRepeat := known && state.LastMarker >= 0 && state.Epoch == m.ProducerEpoch && state.CoordinatorEpoch == m.CoordinatorEpoch
	if !mayRepeat || p.m.Image().Format() < metadata.Format2 {
		return m.Decided, nil
	}
	marked := markerTime(p.log, state.LastMarker)
	switch {
	case marked < m.Decided:
		return m.Decided, nil
	case state.Open:
		// The last marker may instead be one that a leader stamped by a clock that runs ahead. The coordinator then
		// keeps trying, and the check that is asked for here ends the transaction as the coordinator has decided.
		p.m.Verifier.Doubt(p)
		return 0, errcode.New(kerr.ConcurrentTransactions, "The marker was decided before producer %d's current transaction.", m.ProducerID)
	case state.LastMarker < p.lead.resolved:
		return m.Decided, nil // This brings the producer's markers back to the coordinator's clock.
	}
	return marked, nil // A repeat that ends nothing must not make a later repeat look new.
}
