package tier

// Stats describes a broker's work for the tier.
type Stats struct {
	// Bytes is what the partitions that the broker leads have in the tier, and Backlog is what they have yet to upload.
	Bytes, Backlog int64
	// Failing counts the replicas whose last task failed, and Trouble says why one of them did.
	Failing int
	Trouble string
	// ReadOnly says that the store is another cluster's. Every tiered replica then counts as failing, and Trouble
	// says how to take the store over.
	ReadOnly bool
	// Uploaded counts bytes, and Failures counts errors of any kind, since the broker's start.
	Uploaded, Failures int64
}

// Stats returns the current figures. It makes no system call.
func (m *Manager) Stats() Stats {
	s := Stats{Uploaded: m.uploaded.Load(), Failures: m.failures.Load()}
	partitions := m.partitions()
	for _, p := range partitions {
		p.WithLockUnlessStalled(func(r Replica) {
			bytes, backlog := r.Sizes()
			s.Bytes, s.Backlog = s.Bytes+bytes, s.Backlog+backlog
			if r.Tier != nil && r.Tier.lastErr != nil {
				s.Failing, s.Trouble = s.Failing+1, max(s.Trouble, r.Name.String()+": "+r.Tier.lastErr.Error())
			}
		})
	}
	if err := m.WhyReadOnly(); err != nil {
		s.ReadOnly, s.Failing, s.Trouble = true, len(partitions), err.Error()
	}
	return s
}

// WhyReadOnly says why the cluster must not change its store, and how to take the store over. It is nil if the cluster may.
func (m *Manager) WhyReadOnly() error {
	if denial := m.ownership.denial.Load(); denial != nil {
		return denial
	}
	return nil
}

// WhyLeaderWaits names one partition that this broker is to lead but cannot restore from the store, and says why. It is
// empty if there is none.
func (m *Manager) WhyLeaderWaits() (cause string) {
	for _, p := range m.partitions() {
		p.WithLockUnlessStalled(func(r Replica) {
			if r.Tier.AwaitsStore() && r.Tier.lastErr != nil {
				cause = max(cause, r.Name.String()+": "+r.Tier.lastErr.Error())
			}
		})
	}
	return cause
}

// Sizes returns the bytes that a leader has in the tier, and those that it has yet to upload. Both are 0 for a follower.
func (r Replica) Sizes() (tiered, backlog int64) {
	if r.Tier == nil || !r.Leads {
		return 0, 0
	}
	if r.Config.Tier.Uploads() {
		backlog = r.Log.Tail(r.Tier.End).SealedBytes
	}
	return r.Tier.Bytes, backlog
}
