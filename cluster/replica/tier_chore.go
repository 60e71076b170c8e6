package replica

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/log/remote"
)

// firstTierRetry is the pause after a visit's first failure. It doubles, up to the task interval.
const firstTierRetry = 250 * time.Millisecond

// tiers is a broker's work for its tiered partitions. Its goroutines start with the first of them.
type tiers struct {
	m      *Manager
	reader *remote.Reader // nil without a store
	// ownership is asked before anything is written to the store, deleted from it, or left to it alone.
	ownership *ownership
	due       workSet[*Partition]
	// unswept holds prefixes in the store that may have objects which belong to nothing.
	unswept workSet[string]

	// named is how many unknown objects the last sweep of the whole cluster has found. Only sweeps use it.
	named int

	uploaded, failures atomic.Int64
	startVisits        func()
	startSweeps        func()

	mu  sync.Mutex
	all map[*Partition]struct{}
}

func newTiers(m *Manager) *tiers {
	t := &tiers{m: m, due: newWorkSet[*Partition](), unswept: newWorkSet[string](), all: map[*Partition]struct{}{}}
	t.ownership = newOwnership(m)
	t.startVisits = sync.OnceFunc(func() { m.done.Go(t.runVisits) })
	t.startSweeps = sync.OnceFunc(func() { m.done.Go(t.runSweeps) })
	if m.Store != nil {
		t.reader = remote.NewReader(m.Store, m.codecs, m.Config.Tier.CacheBytes, func(err error) {
			t.failures.Add(1)
			if m.mayComplain() {
				m.Logger.Warn("a read from the tier failed; its consumer is told to try again", "error", err)
			}
		})
	}
	return t
}

// enlist has a partition visited at every interval. Only Apply calls it.
func (t *tiers) enlist(p *Partition) {
	t.mu.Lock()
	t.all[p] = struct{}{}
	t.mu.Unlock()
	t.startVisits()
}

func (t *tiers) forget(p *Partition) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.all, p)
}

func (t *tiers) partitions() []*Partition {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.all))
}

// resume takes up the visits that were cut short while the cluster did not own the store.
func (t *tiers) resume() {
	for _, p := range t.partitions() {
		t.due.add(p)
	}
}

// visitQueue orders the visits, so that no partition has two at once and none is starved.
type visitQueue struct {
	waiting []*Partition
	// again holds those that wait or are being visited; it is true if that visit may have missed something.
	again map[*Partition]bool
}

func (q *visitQueue) add(p *Partition) {
	if _, known := q.again[p]; known {
		q.again[p] = true
	} else {
		q.waiting, q.again[p] = append(q.waiting, p), false
	}
}

func (q *visitQueue) next() *Partition {
	p := q.waiting[0]
	q.waiting, q.again[p] = q.waiting[1:], false
	return p
}

func (q *visitQueue) finish(p *Partition) {
	again := q.again[p]
	delete(q.again, p)
	if again {
		q.add(p)
	}
}

func (t *tiers) runVisits() {
	type outcome struct {
		p   *Partition
		err error
	}
	var (
		ctx, cfg = t.m.ctx, t.m.Config.Tier
		queue    = visitQueue{again: map[*Partition]bool{}}
		outcomes = make(chan outcome, cfg.Copiers)
		running  int
		failed   = map[*Partition]struct{}{}
		retry    <-chan time.Time
		pause    = firstTierRetry
	)
	interval := time.NewTicker(cfg.TaskInterval)
	defer interval.Stop()
	for {
		for ; running < cfg.Copiers && len(queue.waiting) > 0; running++ {
			p := queue.next()
			t.m.done.Go(func() { outcomes <- outcome{p, p.visitTier(ctx)} })
		}
		select {
		case <-ctx.Done():
			return
		case <-t.due.added:
			for p := range t.due.take() {
				queue.add(p)
			}
		case <-interval.C:
			for _, p := range t.partitions() {
				queue.add(p)
			}
		case <-retry:
			for p := range failed {
				queue.add(p)
			}
			retry, pause = nil, min(2*pause, cfg.TaskInterval)
		case o := <-outcomes:
			running--
			queue.finish(o.p)
			if o.err != nil {
				failed[o.p] = struct{}{}
				if retry == nil {
					retry = time.After(pause)
				}
			} else if delete(failed, o.p); len(failed) == 0 {
				pause = firstTierRetry
			}
		}
	}
}
