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

// fault is why a replica is offline. The way back is always the same: tell the controller, wait
// until it has committed its distrust, and only then touch the log. A log that merely failed is
// recovered from its files. A damaged one is left as it is until a leader can supply a new copy,
// and is then set aside.
type fault struct {
	cause error
	// failed is the log to close, if it had been open.
	failed *log.Log
	// reported is the metadata entry by which the controller knows; 0 until it does.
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
	if how, doomed := m.doomed[p.logID]; doomed && !m.dispose(p.logID, how) {
		return nil, errors.New("an earlier copy of the log has yet to be removed")
	}
	return m.logs.Open(p.logID, p.cfg.Load())
}

// fail takes the replica offline.
func (p *Partition) fail(cause error) {
	p.m.Logger.Error("a replica is offline", "partition", p.logID.String(), "error", cause)
	p.fault, p.log = &fault{cause: cause, failed: p.log}, nil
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

// complaintInterval paces the log lines about errors that recur, as on a full disk.
const complaintInterval = 10 * time.Second

// complain logs an error that leaves the replica online.
func (m *Manager) complain(what string, p *Partition, err error) {
	if m.mayComplain() {
		m.Logger.Warn(what, "partition", p.logID.String(), "error", err)
	}
}

func (m *Manager) mayComplain() bool {
	last, now := m.complained.Load(), time.Now().UnixNano()
	return time.Duration(now-last) >= complaintInterval && m.complained.CompareAndSwap(last, now)
}

// logFailed hears of a failure in the log's background work.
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

func (p *Partition) currentFault() *fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault
}

// repair is the chore that brings failed replicas back, and retries failed deletions.
func (m *Manager) repair() {
	retry := backoff.New(10*time.Millisecond, 2*time.Second)
	for m.failed.Await(m.ctx) {
		failed := m.failed.Take()
		m.report(failed)

		m.applyMu.Lock()
		for id, how := range m.doomed {
			m.dispose(id, how)
		}
		finished := len(m.doomed) == 0
		for p := range failed {
			if !m.revive(p) {
				finished = false
				m.failed.Add(p)
			}
		}
		m.retireFetchers()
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

// report tells the controller of the faults that it does not know.
func (m *Manager) report(failed map[*Partition]struct{}) {
	var faults []*fault
	var req controller.Failures
	for p := range failed {
		if f := p.currentFault(); f != nil && f.reported == 0 {
			faults, req.Partitions = append(faults, f), append(req.Partitions, p.id)
			if f.discarding {
				req.Discarding = append(req.Discarding, p.id)
			}
		}
	}
	if len(faults) == 0 {
		return
	}
	req.Sender = m.sender()
	ctx, cancel := context.WithTimeout(m.ctx, m.Config.SessionTimeout)
	defer cancel()
	if index, err := m.Controller.ReportFailures(ctx, req); err == nil {
		for _, f := range faults {
			f.reported = index
		}
	}
}

// revive tries to bring a replica back. It reports false if trying again later may help.
func (m *Manager) revive(p *Partition) bool {
	f, image := p.currentFault(), m.image.Load()
	if f == nil {
		return true
	}
	if f.reported == 0 || image.Index < f.reported {
		return false
	}
	if f.failed != nil {
		_ = f.failed.Close() // it has failed already, and recovery will see to what it left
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
	p.log, p.fault = l, nil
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
		if f := p.currentFault(); f != nil && f.reported == 0 {
			return fmt.Errorf("%w: %s", ErrFailureUnreported, p.logID)
		}
	}
	return nil
}
