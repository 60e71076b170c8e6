// Package quota limits clients' byte rates, request time and changes to topics, by user and client id, and their
// connections. It only keeps count and says how long to wait. Its callers do the waiting.
//
// It is part of the broker's insides and may change in any release.
package quota

import (
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/config"
)

const (
	// MaxHold is the longest that a request which expects an answer waits for its quota. It is well
	// below the time after which clients give up and send the request again.
	MaxHold = 5 * time.Second
	// maxThrottle bounds how long a connection goes unread, and therefore how long it can outlive its client or its
	// quota. A debt beyond that time stays on the account.
	maxThrottle = 5 * time.Minute
	// Produces that wait keep their frames, so they may take only a part of the budget for requests.
	// Each counts as at least leastHeldBytes, which also bounds their number.
	maxHeldBytes, leastHeldBytes = 32 << 20, 32 << 10
	// warnEvery spaces the log lines about refused writes.
	warnEvery = time.Minute
)

// Manager measures the clients of one broker against their quotas. It is safe for concurrent use.
//
// As in Kafka, a request is served first, and its connection is then throttled for as long as its account owes. That
// alone would not limit a producer that opens a new connection for each request. So a connection that has waited out
// its throttle gets a pass for its next write. Writes without a pass are paced against the same rate before they are
// appended. This pacing has limits, and a write beyond them normally goes ahead, because it may be the first of a
// well-behaved producer. Such a write is refused only while the account owes for connections that closed during their
// throttle.
type Manager struct {
	window  config.QuotaWindow
	maxHeld int
	logger  *slog.Logger

	mu sync.Mutex
	// spent counts all of an account's bytes. withoutPass counts those that were written without a pass, and closedEarly
	// those whose connection closed during the throttle.
	spent, withoutPass, closedEarly bucketTable[account]
	// A pass becomes valid at the time in its bucket's paidAt, and stays so until the table forgets it.
	passes bucketTable[pass]
	// reserved holds the bytes that are reserved for the reads that are under way.
	reserved map[account]int64
	held     int
	warned   time.Time
}

type pass struct {
	account
	connection net.Addr
}

// NewManager returns a Manager, which runs nothing in the background.
func NewManager(cfg *config.Node, logger *slog.Logger) *Manager {
	maxHeld := maxHeldBytes
	if cfg.RequestBudgetBytes > 0 {
		maxHeld = int(min(cfg.RequestBudgetBytes/4, maxHeldBytes))
	}
	return &Manager{
		window: cfg.QuotaWindow(), maxHeld: maxHeld, logger: logger, reserved: map[account]int64{},
		spent: newBucketTable[account](), withoutPass: newBucketTable[account](), closedEarly: newBucketTable[account](),
		passes: newBucketTable[pass](),
	}
}

// Turn is when a write may be appended.
type Turn struct {
	// Wait is how long the caller waits. It does so before a refusal too, which spaces the client's retries.
	Wait    time.Duration
	Refused bool
	held    int
}

// QueueWrite gives a write its turn, which must be handed to [Manager.EndWait] after the wait. The wait is at most MaxHold, or
// maxThrottle for a patient write, which is one that expects no answer. There is no wait if the waiting writes already
// hold too much memory.
func (m *Manager) QueueWrite(s Allowance, connection net.Addr, bytes int, patient bool, now time.Time) Turn {
	turn, warn := m.queue(s, connection, bytes, patient, now)
	if warn {
		m.logger.Warn("closing connections that write while far over producer_byte_rate: "+
			"raise the quota, or have the client keep its connections",
			"user", s.account.entity.User.Name, "client_id", s.account.entity.Client.Name, "client", connection.String())
	}
	return turn
}

func (m *Manager) queue(s Allowance, connection net.Addr, bytes int, patient bool, now time.Time) (turn Turn, warn bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.usePass(pass{s.account, connection}, now) {
		return Turn{}, false
	}
	slot, b := m.bucketOf(&m.withoutPass, s, now)
	if wait := b.over(m.window.Burst, now); wait > 0 {
		turn = Turn{Wait: wait, held: max(bytes, leastHeldBytes)}
	}
	longest := MaxHold
	if patient {
		longest = maxThrottle
	}
	_, closedEarly := m.bucketOf(&m.closedEarly, s, now)
	switch strict := closedEarly.paidAt.After(now); {
	case m.held+turn.held > m.maxHeld:
		turn = Turn{Refused: strict}
	case turn.Wait > longest && strict:
		turn.Wait, turn.Refused = MaxHold, true
	default:
		turn.Wait = min(turn.Wait, longest)
	}
	if !turn.Refused {
		m.withoutPass.buckets[slot] = b.plus(bytes)
	}
	m.held += turn.held
	warn = turn.Refused && now.Sub(m.warned) >= warnEvery
	if warn {
		m.warned = now
	}
	return turn, warn
}

func (m *Manager) usePass(p pass, now time.Time) bool {
	slot := m.passes.slot(p, pass{}, now)
	b, issued := m.passes.buckets[slot]
	delete(m.passes.buckets, slot)
	return issued && !now.Before(b.paidAt)
}

// EndWait ends a turn's wait.
func (m *Manager) EndWait(t Turn) {
	if t.held > 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.held -= t.held
	}
}

// Wrote counts a write, and returns for how long its connection is to be throttled.
func (m *Manager) Wrote(s Allowance, connection net.Addr, bytes int, now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	owed := m.spend(s, bytes, now)
	slot := m.passes.slot(pass{s.account, connection}, pass{}, now) // also forgets old passes
	if owed > 0 && len(m.passes.buckets) < maxBuckets {
		m.passes.buckets[slot] = bucket{paidAt: now.Add(owed)}
	}
	return min(owed, maxThrottle)
}

// ClosedWhileThrottled notes that a connection has left during the throttle for a write.
func (m *Manager) ClosedWhileThrottled(s Allowance, bytes int, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slot, b := m.bucketOf(&m.closedEarly, s, now)
	m.closedEarly.buckets[slot] = b.plus(bytes)
}

// ReserveRead returns how long a read must wait, and reserves the most bytes that it should then take. That is the part
// of the burst that other reads have left, but at least a quarter of a second's worth, which keeps the pace even. The
// bytes must be handed to [Manager.ReleaseRead] when the read is over.
func (m *Manager) ReserveRead(s Allowance, now time.Time) (wait time.Duration, bytes int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, b := m.bucketOf(&m.spent, s, now)
	over := b.over(m.window.Burst, now)
	left := -over.Seconds()*s.rate - float64(m.reserved[s.account])
	bytes = int32(min(max(left, s.rate/4), math.MaxInt32))
	m.reserved[s.account] += int64(bytes)
	return min(max(over, 0), maxThrottle), bytes
}

// ReleaseRead releases the bytes that [Manager.ReserveRead] has reserved.
func (m *Manager) ReleaseRead(s Allowance, bytes int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reserved[s.account] -= int64(bytes)
	if m.reserved[s.account] == 0 {
		delete(m.reserved, s.account)
	}
}

// Read counts a read, and returns for how long its connection is to be throttled.
func (m *Manager) Read(s Allowance, bytes int, now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return min(m.spend(s, bytes, now), maxThrottle)
}

func (m *Manager) spend(s Allowance, bytes int, now time.Time) (owed time.Duration) {
	slot, b := m.bucketOf(&m.spent, s, now)
	b = b.plus(bytes)
	m.spent.buckets[slot] = b
	return max(b.over(m.window.Burst, now), 0)
}

// bucketOf returns the current state of an allowance's bucket, and the slot in which to store it again.
func (m *Manager) bucketOf(l *bucketTable[account], s Allowance, now time.Time) (slot uint64, b bucket) {
	slot = l.slot(s.account, s.source, now)
	return slot, l.buckets[slot].at(s.rate, m.window.Burst, now)
}
