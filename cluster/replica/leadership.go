package replica

import (
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/protocol/record"
)

// leadership is a replica's state during one leader epoch in which it leads. The partition's mutex guards it.
type leadership struct {
	isr.Leader
	// flushed is how far the leader's own log counted when the high watermark was last worked out. A sync in the
	// background may have gone further since, so a writer beyond this offset has the high watermark worked out again.
	flushed record.Offset
	// resolved is the log end after the last marker that ended an [Undecided] transaction. Such a marker carries this
	// broker's time, not a coordinator's.
	resolved record.Offset
	// unverified has the start offsets of the transactions that were open when the epoch began. Each stays until a
	// coordinator says that the transaction is under way.
	unverified []record.Offset
	// moved is closed when a watermark may have moved or the epoch ends. It is nil while nobody waits.
	moved chan struct{}
	// watched is set while the partition is among those that are checked for lag.
	watched bool
}

// nextMove returns a channel that is closed when a watermark may have moved or the epoch ends.
func (l *leadership) nextMove() <-chan struct{} {
	if l.moved == nil {
		l.moved = make(chan struct{})
	}
	return l.moved
}

func (l *leadership) wakeWaiters() {
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
}
