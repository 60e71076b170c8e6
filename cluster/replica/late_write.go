package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// ErrMaybeGivenUp refuses a write that its producer may have given up before it aborted. One that still
// wants it sends it again.
var ErrMaybeGivenUp = errcode.New(kerr.CoordinatorLoadInProgress, "The request may belong to an aborted transaction. Send it again.")

// mayBeGivenUp reports whether a transaction's first write may have been sent for the producer's last transaction.
// In the older flow only the silence of its connection before that one's abort says so.
func (p *Partition) mayBeGivenUp(txn Transaction, state log.Producer) bool {
	if txn.Implicit || txn.Silence.From.IsZero() || state.Epoch != txn.ProducerEpoch || state.LastMarker < 0 {
		return false
	}
	records, err := p.log.Read(state.LastMarker, state.LastMarker+1, record.HeaderSize, true)
	if err != nil || records == nil {
		return false
	}
	defer records.Release()
	late := false
	_ = records.Batches(func(b record.Batch) { // a marker that cannot be read says nothing
		marker, ok := b.Marker()
		late = ok && b.BaseOffset() == state.LastMarker && !marker.Commit && txn.Silence.CouldTimeOut(time.UnixMilli(b.MaxTimestamp()))
	})
	return late
}
