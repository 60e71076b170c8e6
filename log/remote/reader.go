package remote

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxLoads bounds the requests to the store that reads have under way.
	maxLoads = 32
	// runBlocks is how many blocks one request asks for at most. A reader is kept up to two runs ahead.
	runBlocks = 8
	// failureStands is how long a failed load is the answer to its readers, before the store is asked again.
	failureStands = time.Second
)

// Reader reads segments through a cache. It is safe for concurrent use.
type Reader struct {
	store  objstore.Store
	codecs *record.Codecs
	failed func(error)

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu    sync.Mutex
	cache cache
	loads int
	// unread weighs the blocks that are being loaded. Reading ahead stops at half of the cache.
	unread int64
	// crowded wait for room in the cache, or for a load to end.
	crowded wakers
}

// NewReader returns a reader with a cache of so many bytes. It tells failed of each load that fails.
func NewReader(store objstore.Store, codecs *record.Codecs, cacheBytes int64, failed func(error)) *Reader {
	r := &Reader{store: store, codecs: codecs, failed: failed, cache: cache{limit: cacheBytes, pages: map[pageID]*page{}}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

// Close ends the loads. No read may be under way.
func (r *Reader) Close() {
	r.stop()
	r.done.Wait()
}

// Read returns whole batches of one block, from the one that holds from, and together at most maxBytes.
// With atLeastOne, the first may be larger. It never waits: if the block is not at hand it returns nil, nil,
// and wakes w when there may be news. If the store fails, the error is KAFKA_STORAGE_ERROR.
func (r *Reader) Read(p Partition, seg *Segment, from record.Offset, maxBytes int, atLeastOne bool, w Waker) (*Range, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ix, err := r.index(p, seg, w)
	if ix == nil {
		return nil, err
	}
	ix.users++
	defer func() { ix.users-- }()
	n := ix.index.find(from)
	b, err := r.block(p, seg, ix.index, n, w)
	if b == nil {
		return nil, err
	}
	found := &Range{reader: r, page: b, aborts: ix.index.aborts}
	found.cut(from, maxBytes, atLeastOne)
	if found.Len() > 0 {
		b.users++
		r.cache.touch(b)
		r.readAhead(p, seg, ix.index, n)
	}
	return found, nil
}

// Prepare begins to load a segment that a reader will soon come to.
func (r *Reader) Prepare(p Partition, seg *Segment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ix, _ := r.index(p, seg, nil); ix != nil {
		r.readAhead(p, seg, ix.index, -1)
	}
}

// Full reports whether a read waits for room in the cache.
func (r *Reader) Full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.crowded) > 0 && r.loads < maxLoads
}

// await returns a page if it is loaded, and otherwise has w woken. A nil page is one that found no room.
func (r *Reader) await(p *page, w Waker) (*page, error) {
	switch {
	case p != nil && p.err != nil:
		return nil, p.err
	case p != nil && p.loaded:
		return p, nil
	case w == nil:
	case p == nil:
		r.crowded.add(w)
	default:
		p.waiters.add(w)
	}
	return nil, nil
}

func (r *Reader) index(p Partition, seg *Segment, w Waker) (*page, error) {
	id, now := pageID{p, seg.Key, theIndex}, time.Now()
	found := r.cache.get(id, now)
	if found == nil && r.loads < maxLoads {
		found = r.cache.admit(id, 0, now)
		if found != nil {
			r.load(func() { r.loadIndex(found, seg) })
		}
	}
	if found != nil && found.index != nil {
		r.cache.touch(found)
	}
	return r.await(found, w)
}

func (r *Reader) block(p Partition, seg *Segment, ix *index, n int, w Waker) (*page, error) {
	id := pageID{p, seg.Key, n}
	if r.cache.get(id, time.Now()) == nil {
		r.loadRun(id, ix)
	}
	return r.await(r.cache.pages[id], w)
}

// readAhead loads the next run, once a reader at block n is within one run of it.
func (r *Reader) readAhead(p Partition, seg *Segment, ix *index, n int) {
	for next := n + 1; next <= n+runBlocks && next < len(ix.blocks) && r.mayReadAhead(); next++ {
		if id := (pageID{p, seg.Key, next}); r.cache.pages[id] == nil {
			r.loadRun(id, ix)
			return
		}
	}
}

func (r *Reader) mayReadAhead() bool { return r.unread+blockBytes <= r.cache.limit/2 }

// loadRun loads a block, and in the same request those after it as far as there is room.
func (r *Reader) loadRun(id pageID, ix *index) {
	var run []*page
	for now := time.Now(); r.loads < maxLoads && len(run) < runBlocks && id.n < len(ix.blocks); id.n++ {
		if len(run) > 0 && (r.cache.pages[id] != nil || !r.mayReadAhead()) {
			break
		}
		p := r.cache.admit(id, ix.size(id.n), now)
		if p == nil {
			break
		}
		run = append(run, p)
		r.unread += p.weight
	}
	if len(run) == 0 {
		return
	}
	// The index stays for as long as the blocks do, or it would have to be loaded again before they could be taken.
	id.n = theIndex
	holder := r.cache.pages[id]
	if holder == nil || holder.index == nil {
		holder = new(page)
	}
	holder.users++
	r.load(func() {
		r.loadBlocks(run, ix)
		r.vacate(func() { holder.users, holder.keep = holder.users-1, time.Now().Add(reprieve) })
	})
}

func (r *Reader) load(work func()) {
	r.loads++
	r.done.Go(func() {
		work()
		r.vacate(func() { r.loads-- })
	})
}

// vacate makes a change that may leave room for those who found none.
func (r *Reader) vacate(change func()) {
	r.mu.Lock()
	change()
	crowded := r.crowded.take()
	r.mu.Unlock()
	crowded.wake()
}

func (r *Reader) loadIndex(p *page, seg *Segment) {
	name := p.id.partition.object(seg.Key, indexSuffix)
	data, err := download(r.ctx, r.store, name)
	var ix *index
	if err == nil {
		ix, err = decodeIndex(data, seg)
	}
	r.finish(p, ix, r.explain(name, err))
}

func (r *Reader) loadBlocks(run []*page, ix *index) {
	first := run[0].id
	name, pos := first.partition.object(first.key, logSuffix), ix.pos(first.n)
	body, err := r.store.Get(r.ctx, name, pos, ix.pos(first.n+len(run))-pos)
	if err = r.explain(name, err); err == nil {
		defer body.Close()
	}
	for _, p := range run {
		if err != nil {
			r.finish(p, nil, err)
			continue
		}
		_, readErr := io.ReadFull(body, p.data)
		if err = r.explain(name, readErr); err == nil && checksum(0, p.data) != ix.blocks[p.id.n].sum {
			r.finish(p, nil, r.explain(name, errDamaged)) // the blocks after it may be whole
		} else {
			r.finish(p, nil, err)
		}
	}
}

func (r *Reader) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	err = errcode.New(kerr.KafkaStorageError, "cannot read %s from the tier: %v", name, err)
	if r.ctx.Err() == nil {
		r.failed(err)
	}
	return err
}

func (r *Reader) finish(p *page, ix *index, err error) {
	r.mu.Lock()
	if p.id.n != theIndex {
		r.unread -= p.weight
	}
	p.index, p.err, p.loaded = ix, err, true
	p.users--
	waiters := p.waiters.take()
	switch {
	case err != nil:
		p.data, p.keep = nil, time.Now().Add(failureStands)
		r.cache.reweigh(p, 0)
	case len(waiters) > 0:
		p.keep = time.Now().Add(reprieve)
	}
	if ix != nil {
		r.cache.reweigh(p, ix.weight())
	}
	r.mu.Unlock()
	waiters.wake()
}
