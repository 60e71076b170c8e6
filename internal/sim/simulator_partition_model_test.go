package sim

import (
	"fmt"
	"math/rand/v2"
	"sync"
)

// partitionModel is what clients have been told about one partition.
//
// Its only producer writes the numbers from 0 and never gives one up. So nothing is lost, repeated
// or reordered exactly if offset N holds the number N, wherever and whenever it is seen.
type partitionModel struct {
	name    string
	compact bool

	mu sync.Mutex
	// issued and acked count the producer's records; position is the consumer's next offset.
	issued, acked, position int
	// committed is the end of what anyone has been told is committed.
	committed int
	// deletable is the offset below which an operator has asked for deletion.
	deletable int
	// voided is set once the topic is being deleted, which ends all promises.
	voided  bool
	failure error
}

func newPartitionModel(name string, compact bool) *partitionModel {
	return &partitionModel{name: name, compact: compact}
}

func (l *partitionModel) fail(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failLocked(format, args...)
}

func (l *partitionModel) failLocked(format string, args ...any) {
	if l.failure == nil && !l.voided {
		l.failure = fmt.Errorf("%s: %s", l.name, fmt.Sprintf(format, args...))
	}
}

func (l *partitionModel) void() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.voided = true
}

func (l *partitionModel) issue() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued++
	return l.issued - 1
}

func (l *partitionModel) acknowledged(offset int64, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if int(offset) != n {
		l.failLocked("record %d was acknowledged at offset %d", n, offset)
	}
	l.acked++
	l.committed = max(l.committed, n+1)
}

func (l *partitionModel) consumed(offset int64, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if int(offset) != n {
		l.failLocked("the consumer read record %d at offset %d", n, offset)
	}
	if n < l.position || n > l.position && !l.compact {
		l.failLocked("the consumer read offset %d when the next was %d", offset, l.position)
	}
	l.position, l.committed = n+1, max(l.committed, n+1)
}

func (l *partitionModel) allowDeletion(r *rand.Rand, most int) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	offset := r.IntN(min(l.position, most) + 1)
	l.deletable = max(l.deletable, offset)
	return int64(offset)
}

func (l *partitionModel) drained() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.acked < l.issued || l.position < l.issued {
		return fmt.Errorf("%s: of %d records, %d are acknowledged and %d consumed", l.name, l.issued, l.acked, l.position)
	}
	return nil
}

// promises returns the offsets that a replica with every committed record must have, and the first
// thing that went wrong for a client.
func (l *partitionModel) promises() (from, to int, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.voided {
		return 0, 0, l.failure
	}
	return l.deletable, l.committed, l.failure
}
