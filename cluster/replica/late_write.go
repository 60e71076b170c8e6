package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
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
	marker, marked := readMarker(p.log, state.LastMarker)
	return marked != 0 && !marker.Commit && txn.Silence.CouldTimeOut(time.UnixMilli(marked))
}
