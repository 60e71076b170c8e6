package replica

import (
	"sync"
	"time"

	"github.com/kserve-broker/kserve/config"
)

// maxInSyncDebt bounds how long the traffic of in-sync replicas can hold back the others. It is the span over which
// Kafka measures a replication quota.
const maxInSyncDebt = 11 * time.Second

// throttle paces one direction of a broker's replication, for the replicas that a topic lists as
// throttled. As in Kafka, those in sync count against it but are never held back.
type throttle struct {
	mu   sync.Mutex
	rate int64 // bytes per second
	// paid is the time by which the rate allows all the bytes that have been spent so far.
	paid time.Time
}

// setRate forgives the debt if the rate changes, so that raising a throttle acts at once.
func (t *throttle) setRate(rate int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rate = max(rate, 1)
	if rate != t.rate {
		t.rate, t.paid = rate, time.Time{}
	}
}

// allowance returns when more bytes may be sent, and how many to send at once to keep the pace even.
func (t *throttle) allowance(most int) (from time.Time, bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.paid, int(min(int64(most), t.rate/4))
}

func (t *throttle) spend(bytes int, inSync bool, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rate == config.Unthrottled {
		return
	}
	debt := max(t.paid.Sub(now), 0)
	next := debt + time.Duration(float64(bytes)/float64(t.rate)*float64(time.Second))
	if inSync {
		next = min(next, max(debt, maxInSyncDebt))
	}
	t.paid = now.Add(next)
}

// throttling is how a throttle applies to one replica.
type throttling int8

const (
	unthrottled throttling = iota
	counted                // listed, but in sync
	held                   // listed, and catching up
)

func throttlingOf(listed, inSync bool) throttling {
	switch {
	case !listed:
		return unthrottled
	case inSync:
		return counted
	}
	return held
}
