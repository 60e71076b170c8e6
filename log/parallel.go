package log

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kserve-broker/kserve/config"
)

// diskWorkers is how many logs a store opens or closes at once. A disk serves queued reads and syncs together.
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
				if err := work(i); errs[w] == nil {
					errs[w] = err
				}
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

// Opening is one call of [Store.Open], with its results.
type Opening struct {
	ID     ID
	Config *config.Topic
	Log    *Log
	Err    error
}

// OpenAll opens many logs at once.
func (s *Store) OpenAll(all []Opening) {
	_ = inParallel(len(all), func(i int) error { // each has its own error
		o := &all[i]
		o.Log, o.Err = s.Open(o.ID, o.Config)
		return nil
	})
}
