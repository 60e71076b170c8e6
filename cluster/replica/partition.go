package replica

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/cluster/replica/tier"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Partition is this broker's replica of one partition.
type Partition struct {
	m     *Manager
	id    metadata.PartitionID
	logID log.ID
	meter *meter // its topic's
	cfg   atomic.Pointer[config.Topic]
	// fetcher copies it from its leader. Manager.applyMu guards it.
	fetcher *fetcher

	mu sync.Mutex
	// state is what the controller has committed; nil once the replica has been removed.
	state  *metadata.Partition
	minISR int
	// log is nil, and fault says why, while the replica is offline.
	log   *log.Log
	fault *fault
	// corrupt is set once a read has met a damaged batch that no other replica can replace.
	corrupt *corruptBatch
	// lead is set while this replica leads and is not offline.
	lead     *leadership
	refusals refusals
	// tier is set while the topic is tiered.
	tier *tier.State
	// scans counts the calls of Scan that are under way.
	scans int
	// guessedID is set while a leader of format 1 is being copied from the start. See guessPurge.
	guessedID int64
	// Parked fetches: followers wake when the log grows, both kinds when the high watermark moves.
	followers, consumers watchers
}

// update takes on the role that the controller has given.
func (p *Partition) update(image *metadata.Image, t *metadata.Topic, state *metadata.Partition, cfg *config.Topic) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != nil && state.Leader == p.m.Config.ID && !slices.Equal(p.state.ISR, state.ISR) {
		p.m.noteISR(p.logID, p.state.ISR, state.ISR)
	}
	p.state, p.minISR = state, image.MinISR(state)
	p.updateTier(image, t)
	if p.cfg.Swap(cfg) != cfg && p.log != nil {
		p.log.Configure(cfg)
	}
	p.assumeRole()
}

func (p *Partition) assumeRole() {
	if p.lead != nil && (p.log == nil || p.lead.Epoch != p.state.LeaderEpoch) {
		p.resign()
	}
	if p.lead == nil && p.log != nil && p.state.Leader == p.m.Config.ID {
		if last := p.log.LastEpoch(); last > p.state.LeaderEpoch {
			// It could take no batch. A recovery, which follows if no other replica can lead, raises the epoch.
			p.fail(fmt.Errorf("its log has leader epoch %d, and the metadata only %d: the metadata was put back to an older state, "+
				"or a batch is damaged", last, p.state.LeaderEpoch))
		} else if err := p.tier.PrepareLeader(p.log); err != nil {
			p.fail(err)
		}
	}
	switch {
	case p.log == nil:
		p.m.failed.Add(p) // the new state may allow a repair
	case p.state.Leader == p.m.Config.ID && !p.tier.AwaitsStore():
		now := time.Now()
		if p.lead == nil {
			p.lead = &leadership{Leader: isr.NewLeader(p.m.Config.ID, p.state.LeaderEpoch, p.log.Bounds(), now)}
			p.doubtTransactions()
		}
		p.lead.SetISR(p.state, p.minISR)
		p.reviewISR(now)
		p.advance()
		p.watchLag()
	}
	if p.tier != nil {
		p.m.Tier.Schedule(tierAccess{p})
	}
	p.wakeAll()
}

// resign ends the leadership, and with it the waits for its acknowledgements.
func (p *Partition) resign() {
	if p.lead != nil {
		p.lead.Resigned = true
		p.lead.wakeWaiters()
		p.lead = nil
	}
}

// retire ends a replica that is no longer assigned here.
func (p *Partition) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resign()
	p.state, p.log, p.fault = nil, nil, nil
	p.leaveTier()
	p.wakeAll()
}

func (p *Partition) wakeAll() {
	p.followers.wake()
	p.consumers.wake()
}

// check returns the error for a request that expects the given leader epoch, or any if NoEpoch.
func (p *Partition) check(epoch record.Epoch, mustLead bool) error {
	switch {
	case p.state == nil:
		return kerr.NotLeaderForPartition
	case p.log == nil:
		return log.ErrOffline
	}
	switch err := isr.CheckLeaderEpoch(epoch, p.state.LeaderEpoch); {
	case err != nil:
		return err
	case p.lead == nil && p.tier.AwaitsStore():
		return errAwaitsTier
	case mustLead && p.lead == nil:
		return kerr.NotLeaderForPartition
	}
	return nil
}

// flushIfDue syncs what flush.messages demands. Appends go on meanwhile, and share the next sync.
func (p *Partition) flushIfDue() {
	l := p.currentLog()
	if l == nil {
		return
	}
	err := l.Flush() // which may find that a sync in the background has done the work
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == l && p.note(err) == nil && p.lead != nil {
		p.advance()
	}
}

// note takes the replica offline if err says that its log has failed, and returns err.
func (p *Partition) note(err error) error {
	if err != nil && !p.failIfBroken(err) && errors.Is(err, kerr.KafkaStorageError) {
		p.m.complain("the disk refused an operation; it will be tried again", p, err)
	}
	return err
}
