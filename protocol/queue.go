package protocol

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A connection whose queue reaches either bound is not read until there is room again.
const (
	// maxQueuedReplies is far above the five requests that an idempotent producer has in flight.
	maxQueuedReplies = 128
	// maxQueuedEntries counts the topics and partitions in the replies, and so bounds their memory.
	maxQueuedEntries = 10_000

	// idleQueueSlots is the most room that an empty queue keeps.
	idleQueueSlots = 8
)

// answer is a reply with what it takes to send it.
type answer struct {
	Reply
	correlationID int32
	version       int16
	key           kmsg.Key
	began         time.Duration // by the observer's clock
	entries       int           // topics and partitions of a Produce
}

// replyQueue holds the answers that wait for an Await, their own or an earlier one. The reader
// pushes and the drainer pops. An answer stays queued until it is sent, so the queue is empty
// exactly when there is no drainer.
type replyQueue struct {
	popped chan struct{} // has room for one signal; wakes the reader

	mu      sync.Mutex
	answers []answer
	entries int
}

// push adds a, and reports whether the queue was empty and so needs a drainer.
func (q *replyQueue) push(a answer) (first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.answers = append(q.answers, a)
	q.entries += a.entries
	return len(q.answers) == 1
}

// front returns the oldest answer, and whether it is the only one.
func (q *replyQueue) front() (a answer, last bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.answers[0], len(q.answers) == 1
}

// pop removes the oldest answer and reports whether more remain.
func (q *replyQueue) pop() (more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries -= q.answers[0].entries
	q.answers = slices.Delete(q.answers, 0, 1)
	if len(q.answers) == 0 && cap(q.answers) > idleQueueSlots {
		q.answers = nil
	}
	select {
	case q.popped <- struct{}{}:
	default:
	}
	return len(q.answers) > 0
}

func (q *replyQueue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.answers) == 0
}

func (q *replyQueue) hasRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.answers) < maxQueuedReplies && q.entries < maxQueuedEntries
}
