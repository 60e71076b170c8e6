package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// The delays between attempts to reach a coordinator or a dead-letter topic.
const firstRetry, slowestRetry = 50 * time.Millisecond, time.Second

// partition is one share partition during one leader epoch.
type partition struct {
	m     *Manager
	key   share.Key
	claim replica.Claim
	// life ends when the partition is dropped.
	life context.Context
	stop context.CancelFunc
	// work wakes the partition's goroutine.
	work chan struct{}
	// turn is held by the one fetch that may read and acquire records, so that no two read the same ones.
	turn chan struct{}
	// warned is when the goroutine that sends dead letters last logged a warning.
	warned time.Time

	mu sync.Mutex
	// window is nil until the state has been loaded, and stored is set with it.
	window *inflight.Window
	stored storedState
	// failure says why the partition was dropped.
	failure error
	// nextWrite, if set, is waited for. It will carry the changes that are due.
	nextWrite *write
	// alarm is when the goroutine next looks for expired locks, or zero.
	alarm          time.Time
	sendingLetters bool
	fetches        map[*replica.Reader]struct{}
}

// write is one update of the coordinator's state.
type write struct {
	done chan struct{}
	err  error
}

func (w *write) finish(err error) {
	if w != nil {
		w.err = err
		close(w.done)
	}
}

func (w *write) wait(ctx context.Context) error {
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return kerr.CoordinatorNotAvailable
	}
}

func newPartition(m *Manager, key share.Key, claim replica.Claim) *partition {
	p := &partition{
		m: m, key: key, claim: claim, work: make(chan struct{}, 1), turn: make(chan struct{}, 1), fetches: map[*replica.Reader]struct{}{},
	}
	p.life, p.stop = context.WithCancel(m.life)
	return p
}

func (p *partition) rules() inflight.Rules { return rulesOf(p.m.Settings(p.key.Group)) }

// run is the partition's goroutine. It has one write under way at a time, and each carries all that has become due meanwhile.
func (p *partition) run() {
	if err := p.load(); err != nil {
		p.m.drop(p, forConsumer(err))
		return
	}
	retry := backoff.New(firstRetry, slowestRetry)
	for p.life.Err() == nil {
		update, needed, awaited := p.beginWrite()
		var err error
		if needed {
			err = p.m.Persister.Write(p.life, p.key, update)
			p.change(func(w *inflight.Window) {
				w.EndWrite(err == nil)
				if err == nil {
					p.stored = storedState{
						epoch: update.StateEpoch, start: update.StartOffset, hasComplete: update.DeliveryCompleteCount > 0,
					}
				}
			})
		}
		if err != nil && !isTransient(err) {
			p.m.drop(p, forConsumer(err))
		}
		p.m.unloadIfIdle(p)
		awaited.finish(p.outcomeOf(err))
		switch {
		case err != nil:
			retry.Sleep(p.life)
		case needed:
			retry.Reset()
		default:
			p.awaitWork()
		}
	}
}

// outcomeOf returns what those who wait for a write are told of its error.
func (p *partition) outcomeOf(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && p.failure != nil {
		return p.failure
	}
	return err
}

// beginWrite ends the locks that have expired, and returns all that has to be written.
func (p *partition) beginWrite() (update share.Update, needed bool, awaited *write) {
	rules := p.rules()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alarm = p.window.Expire(rules, time.Now())
	if !p.sendingLetters {
		if letters := p.window.DeadLetters(); len(letters) > 0 {
			p.sendingLetters = true
			p.m.running.Go(func() { p.sendDeadLetters(letters) })
		}
	}
	update, needed = p.window.BeginWrite()
	update.StateEpoch, update.LeaderEpoch = p.stored.epoch, p.claim.Epoch
	p.stored.inDoubt = p.stored.inDoubt || needed
	awaited, p.nextWrite = p.nextWrite, nil
	return update, needed, awaited
}

func (p *partition) awaitWork() {
	p.mu.Lock()
	alarm := p.alarm
	p.mu.Unlock()
	var expiry <-chan time.Time
	if !alarm.IsZero() {
		expiry = time.After(time.Until(alarm))
	}
	select {
	case <-p.work:
	case <-expiry:
	case <-p.life.Done():
	}
}

// isTransient reports whether a call may succeed later without the share partition being loaded again.
func isTransient(err error) bool {
	return errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.OffsetNotAvailable)
}

// forConsumer turns an error of the coordinator or the replica into the one that Kafka tells a share consumer.
func forConsumer(err error) error {
	switch errcode.Of(err) {
	case kerr.FencedLeaderEpoch.Code, kerr.UnknownLeaderEpoch.Code, kerr.FencedStateEpoch.Code:
		return kerr.NotLeaderForPartition
	case kerr.InvalidRequest.Code:
		return errcode.New(kerr.UnknownServerError,
			"The group has no state for this partition. Join the group with a subscription to the topic, and fetch what is assigned.")
	}
	return err
}

// change applies f to the window, and wakes the waiting fetches if that gives them something else to read.
func (p *partition) change(f func(*inflight.Window)) {
	rules, one := p.rules(), inflight.Demand{MaxRecords: 1}
	p.mu.Lock()
	defer p.mu.Unlock()
	before, couldAcquire := p.window.Wanted(one, rules)
	f(p.window)
	if after, canAcquire := p.window.Wanted(one, rules); canAcquire && (!couldAcquire || after.First != before.First) {
		p.wakeFetches()
	}
}

func (p *partition) wakeFetches() {
	for r := range p.fetches {
		r.Wake()
	}
}

// fail ends the partition's life. It is called once.
func (p *partition) fail(why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = why
	p.stop()
	p.nextWrite.finish(why)
	p.nextWrite = nil
	p.wakeFetches()
}

// isSettled reports whether the partition has nothing left to tell the coordinator.
func (p *partition) isSettled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.window != nil && p.window.IsSettled()
}

// acknowledge returns the write that will commit the acknowledgements, or nil if they need none.
func (p *partition) acknowledge(member string, acks []inflight.Acknowledgement, rules inflight.Rules, now time.Time) (*write, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.failure != nil:
		return nil, p.failure
	case p.window == nil:
		return nil, errcode.New(kerr.InvalidRecordState, "The records were acquired from an earlier leader, and will be delivered again.")
	}
	awaitsWrite, err := p.window.Acknowledge(member, acks, rules, now)
	p.wakeBy(now.Add(rules.LockDuration)) // A renewed lock ends sooner if the group's setting has been lowered.
	if !awaitsWrite {
		return nil, err
	}
	return p.requestWrite(), nil
}

// endLocks returns the write that will release the records of the members that have left, or nil if they hold none.
func (p *partition) endLocks(hasLeft func(member string) bool, now time.Time) *write {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.window == nil || !p.window.EndLocks(hasLeft, now) {
		return nil
	}
	return p.requestWrite()
}

func (p *partition) requestWrite() *write {
	if p.nextWrite == nil {
		p.nextWrite = &write{done: make(chan struct{})}
		workset.Signal(p.work)
	}
	return p.nextWrite
}

// wakeBy makes sure that the goroutine looks for expired locks no later than at the given time.
func (p *partition) wakeBy(lockEnd time.Time) {
	if p.alarm.IsZero() || lockEnd.Before(p.alarm) {
		p.alarm = lockEnd
		workset.Signal(p.work)
	}
}
