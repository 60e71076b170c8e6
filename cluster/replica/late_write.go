package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// ErrMaybeGivenUp rejects a write that its producer may have given up before it aborted. The error is retriable, so a
// producer that still wants the write sends it again.
var ErrMaybeGivenUp = errcode.New(kerr.CoordinatorLoadInProgress, "The request may belong to an aborted transaction. Send it again.")

// mayBeGivenUp reports whether what looks like a transaction's first write may have been sent for the producer's
// previous transaction. Before transaction.version 2, the only sign is that its connection was silent until that
// transaction was aborted.
func (p *Partition) mayBeGivenUp(txn Transaction, state log.Producer) bool {
	if txn.Implicit || txn.Silence.From.IsZero() || state.Epoch != txn.ProducerEpoch || state.LastMarker < 0 {
		return false
	}
	marker, marked := readMarker(p.log, state.LastMarker)
	return marked != 0 && !marker.Commit && txn.Silence.CouldTimeOut(time.UnixMilli(marked))
}
