package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/log"
)

// failure is why a replica is offline. The way back is always the same: the broker tells the controller, waits until
// the controller has committed that it no longer trusts the replica, and only then touches the log. A log that merely
// failed is recovered from its files. A damaged log is left as it is until a leader can supply a new copy, and is then
// set aside.
type failure struct {
	cause error
	// failed is the log to close, if it had been open.
	failed *log.Log
	// reported is the index of the metadata entry by which the controller knows of the failure, or 0 until it does.
	reported uint64
	// discarding says that the next report is to announce that the log is given up.
	discarding bool
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*log.DamageError](err)
	return ok
}

// openLog opens the log of a partition that nobody else can reach yet.
func (m *Manager) openLog(p *Partition) {
	var err error
	p.log, err = m.recoverLog(p)
	if err != nil {
		p.fail(err)
	}
}

func (m *Manager) recoverLog(p *Partition) (*log.Log, error) {
	if o := m.recovered[p.logID]; o != nil {
		return o.Log, o.Err
	}
	if how, pending := m.undisposed[p.logID]; pending && !m.dispose(p.logID, how) {
		return nil, errors.New("an earlier copy of the log has yet to be removed")
	}
	return m.logs.Open(p.logID, p.cfg.Load())
}

// fail takes the replica offline.
func (p *Partition) fail(cause error) {
	p.m.Logger.Error("a replica is offline", "partition", p.logID.String(), "error", cause)
	p.failure, p.log = &failure{cause: cause, failed: p.log}, nil
	p.resign()
	p.wakeAll()
	p.m.failed.Add(p)
}

// failIfBroken takes the replica offline if err says that its log has failed or is damaged, and reports whether it did.
func (p *Partition) failIfBroken(err error) bool {
	broken := errors.Is(err, log.ErrOffline) || isDamage(err)
	if broken {
		p.fail(err)
	}
	return broken
}

// warningInterval is the least time between log lines about errors that recur, as on a full disk.
const warningInterval = 10 * time.Second

// warn logs an error that leaves the replica online.
func (m *Manager) warn(what string, p *Partition, err error) {
	if m.mayWarn() {
		m.Logger.Warn(what, "partition", p.logID.String(), "error", err)
	}
}

func (m *Manager) mayWarn() bool {
	last, now := m.warnedAt.Load(), time.Now().UnixNano()
	return time.Duration(now-last) >= warningInterval && m.warnedAt.CompareAndSwap(last, now)
}

// logFailed is called when a log's background work has failed.
func (m *Manager) logFailed(id log.ID, cause error) {
	if p := m.hosted(metadata.PartitionID{Topic: id.TopicID, Index: id.Partition}); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.log != nil {
			p.fail(cause)
		}
	}
}

func (p *Partition) currentLog() *log.Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log
}

func (p *Partition) currentFailure() *failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure
}

// runRepairs brings failed replicas back online, and retries the deletions that have failed.
func (m *Manager) runRepairs() {
	retry := backoff.New(10*time.Millisecond, 2*time.Second)
	for m.failed.Await(m.ctx) {
		failed := m.failed.Take()
		m.reportFailures(failed)

		m.applyMu.Lock()
		for id, how := range m.undisposed {
			m.dispose(id, how)
		}
		finished := len(m.undisposed) == 0
		for p := range failed {
			if !m.bringOnline(p) {
				finished = false
				m.failed.Add(p)
			}
		}
		m.updateFetchers()
		m.applyMu.Unlock()
		m.sessions.metadataChanged()

		if finished {
			retry.Reset()
		} else {
			workset.Signal(m.failed.Added)
		}
		retry.Sleep(m.ctx)
	}
}

// reportFailures tells the controller of the failures that it does not know yet.
func (m *Manager) reportFailures(failed map[*Partition]struct{}) {
	var failures []*failure
	var req controller.Failures
	for p := range failed {
		if f := p.currentFailure(); f != nil && f.reported == 0 {
			failures, req.Partitions = append(failures, f), append(req.Partitions, p.id)
			if f.discarding {
				req.Discarding = append(req.Discarding, p.id)
			}
		}
	}
	if len(failures) == 0 {
		return
	}
	req.Sender = m.sender()
	ctx, cancel := context.WithTimeout(m.ctx, m.Config.SessionTimeout)
	defer cancel()
	if index, err := m.Controller.ReportFailures(ctx, req); err == nil {
		for _, f := range failures {
			f.reported = index
		}
	}
}

// bringOnline tries to bring a replica back. It reports false if trying again later may help.
func (m *Manager) bringOnline(p *Partition) bool {
	f, image := p.currentFailure(), m.image.Load()
	if f == nil {
		return true
	}
	if f.reported == 0 || image.Index < f.reported {
		return false
	}
	if f.failed != nil {
		_ = f.failed.Close() // The log has failed already, and recovery deals with what it left.
		f.failed = nil
	}
	state := image.Partition(p.id)
	if isDamage(f.cause) {
		switch isr.JudgeDamagedLog(state, m.Config.ID) {
		case isr.KeepDamaged:
			return true // The next change of the partition's state leads here again.
		case isr.AnnounceDiscard:
			f.reported, f.discarding = 0, true
			return false
		case isr.CopyAgain:
			m.dispose(p.logID, damaged)
		}
	}
	l, err := m.recoverLog(p)
	defer workset.Signal(m.reports)
	m.noteAssignment(p.logID, l, image)

	p.mu.Lock()
	if err != nil {
		f.cause = err
		if isDamage(err) {
			m.Logger.Error("a replica stays offline until another one leads", "partition", p.logID.String(), "error", err)
		}
		p.mu.Unlock()
		return false
	}
	p.log, p.failure = l, nil
	p.assumeRole()
	p.mu.Unlock()
	m.assignFetcher(p, image, state)
	p.flushIfDue()
	m.Logger.Info("a replica is back online", "partition", p.logID.String())
	return true
}

// ErrFailureUnreported is what [Manager.Close] returns if it has synced every open log, but the controller may still
// trust a replica that is offline. The stop must then not be recorded as clean.
var ErrFailureUnreported = errors.New("the controller has not heard that a replica is offline")

// unreportedFailure returns an error if a replica is offline that the controller may still trust.
func (m *Manager) unreportedFailure() error {
	for _, p := range m.partitions {
		if f := p.currentFailure(); f != nil && f.reported == 0 {
			return fmt.Errorf("%w: %s", ErrFailureUnreported, p.logID)
		}
	}
	return nil
}
