package leader

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol"
)

// watch has a fetch's reader woken when the window has something new for it, until unwatch.
func (p *partition) watch(r *replica.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches[r] = struct{}{}
}

func (p *partition) unwatch(r *replica.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.fetches, r)
}

// wanted returns the offsets to read for a demand. It reports false while the partition is loading or its window is full.
func (p *partition) wanted(d inflight.Demand, rules inflight.Rules) (_ inflight.Span, ok bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil || p.window == nil {
		return inflight.Span{}, false, p.failure
	}
	offsets, ok := p.window.Wanted(d, rules)
	return offsets, ok, nil
}

// available returns how many bytes there are for a fetch, up to a limit. It reports false if the log is not worth reading.
func (p *partition) available(f *fetch, limit int) (bytes int, readable bool, _ error) {
	for {
		offsets, ok, err := p.wanted(f.Demand, f.rules)
		if !ok {
			return 0, false, err
		}
		bytes, err := f.reader.Available(p.claim, offsets.First, limit)
		if !errors.Is(err, kerr.OffsetOutOfRange) {
			return bytes, true, p.handleReadError(err)
		}
		logStart, err := p.findOffset(replica.EarliestOffset)
		if err != nil || logStart <= offsets.First {
			return 0, true, p.handleReadError(err) // The offset is past the log's end, and the log has yet to reach it.
		}
		p.change(func(w *inflight.Window) { w.SkipTo(logStart) })
		workset.Signal(p.work)
	}
}

// handleReadError drops the partition if the replica no longer leads in its epoch. It returns the error for the consumer.
func (p *partition) handleReadError(err error) error {
	if err != nil && replica.IsRoleError(err) {
		err = forConsumer(err)
		p.m.drop(p, err)
	}
	return err
}

// acquire reads records and locks them for a fetch's consumer. The region is nil if no offsets are acquired.
func (p *partition) acquire(ctx context.Context, f *fetch) ([]inflight.Acquired, protocol.Region, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, nil, nil
	}
	offsets, ok, err := p.wanted(f.Demand, f.rules)
	if !ok {
		return nil, nil, err
	}
	records, err := f.reader.Read(p.claim, offsets.First, offsets.Len(), f.MaxBytes)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		f.reader.Wake() // The records have just been deleted.
		return nil, nil, nil
	}
	if records == nil {
		return nil, nil, p.handleReadError(err)
	}
	batches := make([]inflight.Batch, len(records.Batches))
	for i, b := range records.Batches {
		batches[i] = inflight.Batch{Span: inflight.Span{First: b.First, Last: b.Last}, Aborted: b.Aborted}
	}

	var acquired []inflight.Acquired
	p.mu.Lock()
	if p.failure == nil && !f.session.ended.Load() {
		now := time.Now()
		acquired = p.window.Acquire(f.Demand, offsets.First, batches, f.rules, now)
		p.wakeBy(now.Add(f.rules.LockDuration))
	}
	p.mu.Unlock()
	if len(acquired) == 0 {
		records.Release()
		f.reader.Wake() // The records were aborted, and others may follow them.
		return nil, nil, nil
	}
	return acquired, records.Send(acquired[0].First, acquired[len(acquired)-1].Last), nil
}
