package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/tier"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

var errAwaitsTier = errcode.New(kerr.KafkaStorageError, "The partition's new leader has yet to read the producer state from the tier.")

// tierAccess implements [tier.Partition]. It is a type of its own so that those methods are no part of Partition's API.
type tierAccess struct{ p *Partition }

func (a tierAccess) WithLock(f func(tier.Replica)) {
	a.p.mu.Lock()
	defer a.p.mu.Unlock()
	f(a.p.forTier())
}

func (a tierAccess) WithLockUnlessStalled(f func(tier.Replica)) {
	if a.p.lockUnlessStalled() {
		defer a.p.mu.Unlock()
		f(a.p.forTier())
	}
}

func (a tierAccess) FailIfBroken(err error) bool { return a.p.failIfBroken(err) }

func (a tierAccess) Rebuild(needed func(tier.Replica) bool, change func(tier.Replica) error) (err error) {
	p, m := a.p, a.p.m
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	p.mu.Lock()
	if r := p.forTier(); needed(r) {
		err = change(r)
		if err == nil && p.tier.AwaitsStore() {
			p.assumeRole()
		}
		p.consumers.wake()
		m.setFetcher(p, p.fetcher) // A follower's fetcher had left the partition out.
	}
	p.mu.Unlock()
	p.flushIfDue()
	m.updateFetchers()
	m.sessions.metadataChanged() // A leader had turned its followers away.
	return err
}

// forTier describes the replica to package tier. The caller holds the mutex.
func (p *Partition) forTier() tier.Replica {
	return tier.Replica{ID: p.id, Name: p.logID, Committed: p.state, Config: p.cfg.Load(), Log: p.log, Leads: p.lead != nil, Tier: p.tier}
}

func (m *Manager) hostedForTier(id metadata.PartitionID) tier.Partition {
	if p := m.hosted(id); p != nil {
		return tierAccess{p}
	}
	return nil
}

// updateTier takes in what an image says of the partition's tier.
func (p *Partition) updateTier(image *metadata.Image, t *metadata.Topic) {
	if !t.Tiered() {
		p.leaveTier()
		return
	}
	if p.tier == nil {
		p.tier = tier.NewState(image)
	}
	committed := t.Tier(p.id.Index)
	if p.lead != nil && committed.Start > p.tier.Start {
		p.lead.wakeWaiters() // The low watermark may have moved.
	}
	p.m.Tier.Update(tierAccess{p}, p.forTier(), committed)
}

func (p *Partition) leaveTier() {
	if p.tier != nil {
		p.tier = nil
		p.m.Tier.Forget(tierAccess{p})
	}
}

// restoreIfDue schedules a task for a follower that has to start again at the tier's end.
func (p *Partition) restoreIfDue() {
	if p.tier.MustRestore(p.log, p.state, p.m.Config.ID) {
		p.m.Tier.Schedule(tierAccess{p})
	}
}

// readTier answers a consumer whose offset is no longer on disk. It does not wait for the store. The entry is woken when its
// records have arrived, and the fetch's other partitions are served meanwhile.
func (p *Partition) readTier(res readResult, e *entry, who reader, maxBytes int, atLeastOne bool) readResult {
	if p.m.Tier.Reader == nil {
		return failedRead(tier.ErrNoStore)
	}
	if maxBytes <= 0 && !atLeastOne {
		res.more = true
		return res
	}
	switch records, err := p.m.Tier.Read(p.forTier(), e.Offset, maxBytes, atLeastOne, e); {
	case err != nil:
		return failedRead(err)
	case records == nil:
		res.loading = true
	case records.Len() == 0:
		res.more, res.firstTooLarge = true, true
	default:
		res.records, res.more = records, true
		if who.committedOnly {
			res.aborted = records.Aborted()
		}
	}
	return res
}

// Wake is called when the records that the entry waits for have arrived from the tier.
func (e *entry) Wake() { e.session.activate(e) }
