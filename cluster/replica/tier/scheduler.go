package tier

import (
	"time"
)

// firstRetry is the pause after a task's first failure. It doubles, up to the task interval.
const firstRetry = 250 * time.Millisecond

// taskQueue orders the tasks, so that no partition has two at once and none is starved.
type taskQueue struct {
	waiting []Partition
	// again has the partitions that wait for a task or have one running. The value is true if that task may have missed
	// something, so that another must follow.
	again map[Partition]bool
}

func (q *taskQueue) add(p Partition) {
	if _, known := q.again[p]; known {
		q.again[p] = true
	} else {
		q.waiting, q.again[p] = append(q.waiting, p), false
	}
}

func (q *taskQueue) next() Partition {
	p := q.waiting[0]
	q.waiting, q.again[p] = q.waiting[1:], false
	return p
}

func (q *taskQueue) finish(p Partition) {
	again := q.again[p]
	delete(q.again, p)
	if again {
		q.add(p)
	}
}

// runScheduler runs a task for each partition that is due, for all partitions at every interval, and again after a
// failure.
func (m *Manager) runScheduler() {
	type outcome struct {
		p   Partition
		err error
	}
	var (
		ctx, cfg = m.ctx, m.Config.Tier
		queue    = taskQueue{again: map[Partition]bool{}}
		outcomes = make(chan outcome, cfg.Copiers)
		running  int
		failed   = map[Partition]struct{}{}
		retry    <-chan time.Time
		pause    = firstRetry
	)
	interval := time.NewTicker(cfg.TaskInterval)
	defer interval.Stop()
	for {
		for ; running < cfg.Copiers && len(queue.waiting) > 0; running++ {
			p := queue.next()
			m.done.Go(func() { outcomes <- outcome{p, m.runTask(ctx, p)} })
		}
		select {
		case <-ctx.Done():
			return
		case <-m.due.Added:
			for p := range m.due.Take() {
				queue.add(p)
			}
		case <-interval.C:
			m.scheduleAll()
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
			} else {
				delete(failed, o.p)
			}
			if len(failed) == 0 {
				pause = firstRetry
			}
		}
	}
}
