package txn

import (
	"time"

	"github.com/kserve-broker/kserve/coordinator"
)

// Open counts the transactions that this broker coordinates and that are ongoing or ending, and returns the age of the
// oldest. It never waits: known is false while any shard is loading.
func (c *Coordinator) Open() (count int, oldest time.Duration, known bool) {
	for _, at := range c.Shards() {
		loaded := coordinator.Peek(c.Runtime, at, func(s *shard, e *coordinator.Event) {
			for _, t := range s.byID {
				if t.ongoing() || t.ending() {
					count++
					if t.Started >= 0 {
						oldest = max(oldest, e.Now.Sub(time.UnixMilli(t.Started)))
					}
				}
			}
		})
		if !loaded {
			return 0, 0, false
		}
	}
	return count, oldest, true
}
