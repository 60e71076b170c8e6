package replica

// TierStats is a broker's work for the tier.
type TierStats struct {
	// Bytes are in the tier, and Backlog waits to go there, of the partitions that the broker leads.
	Bytes, Backlog int64
	// Failing counts the replicas whose last visit failed, and Trouble says why one of them did.
	Failing int
	Trouble string
	// ReadOnly says that the store is another cluster's. Every tiered replica then counts as failing, and Trouble
	// says how to take the store over.
	ReadOnly bool
	// Uploaded bytes, and Failures of any kind, count from the broker's start.
	Uploaded, Failures int64
}

// TierStats makes no system call.
func (m *Manager) TierStats() TierStats {
	s := TierStats{Uploaded: m.tiers.uploaded.Load(), Failures: m.tiers.failures.Load()}
	partitions := m.tiers.partitions()
	for _, p := range partitions {
		if !p.lockToLook() {
			continue
		}
		bytes, backlog := p.tierSizes()
		s.Bytes, s.Backlog = s.Bytes+bytes, s.Backlog+backlog
		if p.tier != nil && p.tier.trouble != nil {
			s.Failing, s.Trouble = s.Failing+1, max(s.Trouble, p.logID.String()+": "+p.tier.trouble.Error())
		}
		p.mu.Unlock()
	}
	if refusal := m.TierRefusal(); refusal != nil {
		s.ReadOnly, s.Failing, s.Trouble = true, len(partitions), refusal.Error()
	}
	return s
}

// TierRefusal says why the cluster leaves its store as it is and how to take the store over, or is nil.
func (m *Manager) TierRefusal() error {
	if refusal := m.tiers.ownership.refusal.Load(); refusal != nil {
		return refusal
	}
	return nil
}

func (p *Partition) tierSizes() (tiered, backlog int64) {
	if p.tier == nil || p.lead == nil {
		return 0, 0
	}
	if p.cfg.Load().Tier.Uploads() {
		backlog = p.log.Tail(p.tier.End).SealedBytes
	}
	return p.tier.Bytes, backlog
}

// TierAwaited says why a partition that this broker is to lead cannot start from the tier, or is empty. It names one of them.
func (m *Manager) TierAwaited() (cause string) {
	for _, p := range m.tiers.partitions() {
		if !p.lockToLook() {
			continue
		}
		if p.awaitsTier() && p.tier.trouble != nil {
			cause = max(cause, p.logID.String()+": "+p.tier.trouble.Error())
		}
		p.mu.Unlock()
	}
	return cause
}
