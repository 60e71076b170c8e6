package log

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
)

func alwaysFull(config.Growth) bool { return true }

func TestShortMemoryTakesAProducerOnlyInAnotherOnesPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.store.heap = alwaysFull
		for id := range int64(fewProducers) {
			r.add(sequenced(id, 0, 0, 1), 0)
		}
		_, err := r.AppendAsLeader(sequenced(fewProducers, 0, 0, 1), 0)
		wantCode(t, err, kerr.NotEnoughReplicas)
		time.Sleep(retryWindow / 2)
		r.add(sequenced(0, 0, 1, 1), 0)
		time.Sleep(retryWindow / 2)
		r.add(sequenced(fewProducers, 0, 0, 1), 0)
		equal(t, "producers", len(r.producers.byID), 2)
		equal(t, "the recent producer's retry", r.add(sequenced(0, 0, 1, 1), 0).Duplicate, true)
	})
}

func TestShortMemoryMovesTheActiveIndexToDisk(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.IndexIntervalBytes = 1 })
	for _, step := range []struct {
		heap config.Heap
		want int
	}{{nil, fewEntries + 1}, {alwaysFull, 0}} {
		r.store.heap = step.heap
		for range fewEntries + 1 {
			r.add(plain(1, 1), 0)
		}
		r.SetHighWatermark(r.Bounds().End)
		r.background()
		r.background()
		equal(t, "entries in memory", len(r.active().entries), step.want)
	}
}

func TestShortMemoryChecksFewBatchesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.add(plain(1, 1), 0)
		time.Sleep(2 * freshFor)
		records, err := r.Read(0, 1, 1, true)
		must.NoError(t, err)
		defer records.Release()
		r.store.readers = newReadLimiter(1)
		r.store.readers.enter()
		checked := make(chan error, 1)
		go func() { checked <- records.Check() }()
		synctest.Wait()
		equal(t, "checks that did not wait for their turn", len(checked), 0)
		r.store.readers.leave()
		must.NoError(t, <-checked)
	})
}
