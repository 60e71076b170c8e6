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
	// runBlocks is how many blocks one request asks for at most. Up to two such runs are loaded ahead of a reader.
	runBlocks = 8
	// failureTTL is how long readers get the error of a failed load, before the store is asked again.
	failureTTL = time.Second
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
	// loadingBytes is the weight of the blocks that are being loaded. Reading ahead stops when it reaches half of the cache.
	loadingBytes int64
	// waitingForRoom has the readers that need room in the cache, or that wait because maxLoads is reached.
	waitingForRoom wakers
}

// NewReader returns a reader with a cache of so many bytes. It calls failed for each load that fails.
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
// With atLeastOne, the first may be larger. It never waits: if the block is not in the cache it returns nil, nil,
// and wakes w when the read is worth repeating. If the store fails, the error is KAFKA_STORAGE_ERROR.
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
	return len(r.waitingForRoom) > 0 && r.loads < maxLoads
}

// loadedOrWake returns a page if it is loaded, and otherwise registers w to be woken. p is nil if the cache had no room for it.
func (r *Reader) loadedOrWake(p *page, w Waker) (*page, error) {
	switch {
	case p != nil && p.err != nil:
		return nil, p.err
	case p != nil && p.loaded:
		return p, nil
	case w == nil:
	case p == nil:
		r.waitingForRoom.add(w)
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
	return r.loadedOrWake(found, w)
}

func (r *Reader) block(p Partition, seg *Segment, ix *index, n int, w Waker) (*page, error) {
	id := pageID{p, seg.Key, n}
	if r.cache.get(id, time.Now()) == nil {
		r.loadRun(id, ix)
	}
	return r.loadedOrWake(r.cache.pages[id], w)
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

func (r *Reader) mayReadAhead() bool { return r.loadingBytes+blockBytes <= r.cache.limit/2 }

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
		r.loadingBytes += p.weight
	}
	if len(run) == 0 {
		return
	}
	// The index is pinned for as long as the blocks are. Otherwise a reader would have to load it again before it could use them.
	id.n = theIndex
	holder := r.cache.pages[id]
	if holder == nil || holder.index == nil {
		holder = new(page)
	}
	holder.users++
	r.load(func() {
		r.loadBlocks(run, ix)
		r.freeRoom(func() { holder.users, holder.keepUntil = holder.users-1, time.Now().Add(keepForReader) })
	})
}

func (r *Reader) load(work func()) {
	r.loads++
	r.done.Go(func() {
		work()
		r.freeRoom(func() { r.loads-- })
	})
}

// freeRoom makes a change under the mutex, and then wakes the readers that wait for room.
func (r *Reader) freeRoom(change func()) {
	r.mu.Lock()
	change()
	waiting := r.waitingForRoom.take()
	r.mu.Unlock()
	waiting.wake()
}

func (r *Reader) loadIndex(p *page, seg *Segment) {
	ix, err := downloadIndexOf(r.ctx, r.store, p.id.partition, seg)
	r.finish(p, ix, r.explain(p.id.partition.object(seg.Key, indexSuffix), err))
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

// explain turns a failed load into KAFKA_STORAGE_ERROR, and reports it unless the reader is closing.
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

// finish records the outcome of a page's load, and wakes the readers that wait for the page.
func (r *Reader) finish(p *page, ix *index, err error) {
	r.mu.Lock()
	if p.id.n != theIndex {
		r.loadingBytes -= p.weight
	}
	p.index, p.err, p.loaded = ix, err, true
	p.users--
	waiters := p.waiters.take()
	switch {
	case err != nil:
		p.data, p.keepUntil = nil, time.Now().Add(failureTTL)
		r.cache.reweigh(p, 0)
	case len(waiters) > 0:
		p.keepUntil = time.Now().Add(keepForReader)
	}
	if ix != nil {
		r.cache.reweigh(p, ix.weight())
	}
	r.mu.Unlock()
	waiters.wake()
}
