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
	m      *Manager
	id     metadata.PartitionID
	logID  log.ID
	volume *volumeCounter // shared by the topic's partitions
	cfg    atomic.Pointer[config.Topic]
	// fetcher copies the partition from its leader, or is nil. Manager.applyMu guards this field.
	fetcher *fetcher

	mu sync.Mutex
	// state is what the controller has committed. It is nil once the replica has been removed.
	state  *metadata.Partition
	minISR int
	// While the replica is offline, log is nil and failure says why.
	log     *log.Log
	failure *failure
	// corrupt is set once a read has met a damaged batch that no other replica can replace.
	corrupt *corruptBatch
	// lead is set while this replica leads and is not offline.
	lead    *leadership
	retries pendingRetries
	// tier is set while the topic is tiered.
	tier *tier.State
	// scans counts the calls of Scan that are under way.
	scans int
	// guessedID is set while a leader of format 1 is being copied from the start. See guessPurge.
	guessedID int64
	// These are the parked fetches. Followers wake when the log grows, and both kinds wake when the high watermark
	// moves.
	followers, consumers watchers
}

// update takes on the role that the controller has given.
func (p *Partition) update(image *metadata.Image, t *metadata.Topic, state *metadata.Partition, cfg *config.Topic) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != nil && state.Leader == p.m.Config.ID && !slices.Equal(p.state.ISR, state.ISR) {
		p.m.logISRChange(p.logID, p.state.ISR, state.ISR)
	}
	p.state, p.minISR = state, image.MinISR(state)
	p.updateTier(image, t)
	if p.cfg.Swap(cfg) != cfg && p.log != nil {
		p.log.Configure(cfg)
	}
	p.assumeRole()
}

// assumeRole starts, continues or ends the leadership, as the committed state and the condition of the log demand.
func (p *Partition) assumeRole() {
	if p.lead != nil && (p.log == nil || p.lead.Epoch != p.state.LeaderEpoch) {
		p.resign()
	}
	if p.lead == nil && p.log != nil && p.state.Leader == p.m.Config.ID {
		if last := p.log.LastEpoch(); last > p.state.LeaderEpoch {
			// The log would reject every batch. If no other replica can lead, a recovery follows and raises the epoch.
			p.fail(fmt.Errorf("its log has leader epoch %d, and the metadata only %d: the metadata was put back to an older state, "+
				"or a batch is damaged", last, p.state.LeaderEpoch))
		} else if err := p.tier.PrepareLeader(p.log); err != nil {
			p.fail(err)
		}
	}
	switch {
	case p.log == nil:
		p.m.failed.Add(p) // The new state may allow a repair.
	case p.state.Leader == p.m.Config.ID && !p.tier.AwaitsStore():
		now := time.Now()
		if p.lead == nil {
			p.lead = &leadership{Leader: isr.NewLeader(p.m.Config.ID, p.state.LeaderEpoch, p.log.Bounds(), now)}
			p.doubtTransactions()
		}
		p.lead.SetISR(p.state, p.minISR)
		p.reviewISR(now)
		p.advanceHighWatermark()
		p.watchLag()
	}
	if p.tier != nil {
		p.m.Tier.Schedule(tierAccess{p})
	}
	p.wakeAll()
}

// resign ends the leadership, and wakes the producers that wait for an acknowledgement.
func (p *Partition) resign() {
	if p.lead != nil {
		p.lead.Resigned = true
		p.lead.wakeWaiters()
		p.lead = nil
	}
}

// stop ends a replica that is no longer assigned here. It leaves the log's files alone.
func (p *Partition) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resign()
	p.state, p.log, p.failure = nil, nil, nil
	p.leaveTier()
	p.wakeAll()
}

func (p *Partition) wakeAll() {
	p.followers.wake()
	p.consumers.wake()
}

// checkRole returns why the replica cannot serve a request that expects a leader epoch, or nil. NoEpoch matches any
// epoch.
func (p *Partition) checkRole(epoch record.Epoch, mustLead bool) error {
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

// flushIfDue syncs the log if flush.messages demands it. Appends go on meanwhile, and share the next sync.
func (p *Partition) flushIfDue() {
	l := p.currentLog()
	if l == nil {
		return
	}
	err := l.Flush() // A sync in the background may have done the work already.
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == l && p.handleLogError(err) == nil && p.lead != nil {
		p.advanceHighWatermark()
	}
}

// handleLogError takes the replica offline if err says that its log has failed, and warns of a lesser disk error. It
// returns err.
func (p *Partition) handleLogError(err error) error {
	if err != nil && !p.failIfBroken(err) && errors.Is(err, kerr.KafkaStorageError) {
		p.m.warn("the disk refused an operation; it will be tried again", p, err)
	}
	return err
}
