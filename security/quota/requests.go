package quota

import "time"

// transportTime is charged for each request besides its handler's time. It stands for reading and decoding the request and
// sending the response, which Kafka measures on its network threads.
const transportTime = 20 * time.Microsecond

// Worked counts the time that a request has taken against request_percentage, and returns for how long its connection is
// to be throttled. As in Kafka, that is at most one window, and a debt is forgiven once the windows have all passed.
func (m *Manager) Worked(s Allowance, handling time.Duration, now time.Time) time.Duration {
	s.rate *= float64(time.Second/time.Microsecond) / 100 // from a percentage to microseconds a second
	m.mu.Lock()
	defer m.mu.Unlock()
	slot, b := m.bucketOf(&m.spent, s, now)
	b = b.plus(int((handling + transportTime).Microseconds()))
	if b.over(m.window.Burst, now) > m.window.Burst {
		b.paidAt = now.Add(2 * m.window.Burst)
	}
	m.spent.buckets[slot] = b
	return min(max(b.over(m.window.Burst, now), 0), m.window.Size)
}
