package quota

import (
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// Mutations measures the partitions that clients create and delete against controller_mutation_rate (KIP-599). The active
// controller does that for the whole cluster, and only its goroutine may use a Mutations.
type Mutations struct {
	burst time.Duration
	spent bucketTable[account]
}

// NewMutations returns a Mutations in which every client has its whole burst left.
func NewMutations(cfg *config.Node) *Mutations {
	return &Mutations{burst: cfg.MutationBurst(), spent: newBucketTable[account]()}
}

// Charge counts some partitions, which may be none, and returns how long it then takes until the client is within its burst again.
func (m *Mutations) Charge(quotas metadata.Quotas, principal, clientID string, partitions int, now time.Time) time.Duration {
	s, limited := Find(quotas, metadata.ControllerMutationRate, principal, clientID)
	if !limited {
		return 0
	}
	slot := m.spent.slot(s.account, s.source, now)
	b := m.spent.buckets[slot].at(s.rate, m.burst, now).plus(partitions)
	m.spent.buckets[slot] = b
	return min(max(b.over(m.burst, now), 0), maxThrottle)
}
