package log

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kserve-broker/kserve/config"
)

// diskWorkers is how many logs a manager opens or closes at once. A disk serves reads and syncs faster when several are
// queued.
const diskWorkers = 16

// inParallel calls work for each number below n, and returns each worker's first error.
func inParallel(n int, work func(i int) error) error {
	var (
		workers sync.WaitGroup
		next    atomic.Int64
		errs    = make([]error, min(diskWorkers, n))
	)
	for w := range errs {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				errs[w] = cmp.Or(errs[w], work(i))
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

// OpenRequest holds the arguments and the results of one call of [Manager.Open].
type OpenRequest struct {
	ID     ID
	Config *config.Topic
	Log    *Log
	Err    error
}

// OpenAll opens many logs in parallel, and fills in the results of each request.
func (m *Manager) OpenAll(all []OpenRequest) {
	_ = inParallel(len(all), func(i int) error { // each request records its own error
		o := &all[i]
		o.Log, o.Err = m.Open(o.ID, o.Config)
		return nil
	})
}
