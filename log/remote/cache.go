package remote

import (
	"container/list"
	"time"
)

const (
	// reprieve is how long a page that a reader waited for is kept for that reader, however full the cache.
	// Without it, many readers would push out each other's pages unread.
	reprieve = 2 * time.Second
	// pageOverhead is charged for each page, so that small ones are bounded too.
	pageOverhead = 256
	// indexShare is the part of the cache, one in so many, in which indexes do not give way to blocks. Evicting
	// one makes next to no room, and costs a reader that waits for its turn another request.
	indexShare = 16
	// theIndex stands for the index where a page's number is asked for.
	theIndex = -1
)

type pageID struct {
	partition Partition
	key       Key
	n         int
}

// page is a block or an index. What it holds is written once, before loaded is set.
type page struct {
	id     pageID
	weight int64
	data   []byte
	index  *index
	err    error

	loaded  bool
	waiters wakers
	// users counts the ranges that have its data, and the load.
	users int
	// keep is until when it must not be evicted, or with an error, until when that stands.
	keep  time.Time
	place *list.Element
}

// A Waker hears that a read which had to wait is worth repeating. It must be comparable, and must not wait.
type Waker interface{ Wake() }

type wakers map[Waker]struct{}

func (ws *wakers) add(w Waker) {
	if *ws == nil {
		*ws = wakers{}
	}
	(*ws)[w] = struct{}{}
}

func (ws *wakers) take() (taken wakers) {
	taken, *ws = *ws, nil
	return taken
}

func (ws wakers) wake() {
	for w := range ws {
		w.Wake()
	}
}

// cache holds pages up to a weight, and drops those that were used longest ago.
type cache struct {
	limit, weight int64
	indexes       int64 // their part of the weight
	pages         map[pageID]*page
	order         list.List // of *page, the last used in front
	// spare is the buffer of the page last evicted, for the one that takes its place.
	spare []byte
}

func (c *cache) get(id pageID, now time.Time) *page {
	p := c.pages[id]
	if p != nil && p.err != nil && now.After(p.keep) {
		c.remove(p)
		return nil
	}
	return p
}

// admit adds a page that has yet to be loaded, with a buffer of that size. It returns nil if nothing can
// make room. A page that is larger than the whole cache is let in when no other block is in use,
// and an index always: without it, its reader could not take a block that is waiting.
func (c *cache) admit(id pageID, size int64, now time.Time) *page {
	room := size
	if size > blockBytes/2 {
		room = max(size, blockBytes) // so that buffers fit each other's blocks
	}
	if !c.shrink(max(c.limit-room-pageOverhead, 0), now) && id.n != theIndex {
		return nil
	}
	p := &page{id: id, users: 1}
	if int64(cap(c.spare)) == room {
		p.data, c.spare = c.spare[:size], nil
	} else {
		p.data = make([]byte, size, room)
	}
	c.pages[id], p.place = p, c.order.PushFront(p)
	c.reweigh(p, room)
	return p
}

// shrink evicts pages until the cache weighs no more than it is told, and reports whether that was reached
// or no block is left. An index that has to stay does not count against reaching it.
func (c *cache) shrink(weight int64, now time.Time) bool {
	for e := c.order.Back(); e != nil && c.weight > weight; {
		p := e.Value.(*page)
		idle := p.users == 0 && !p.keep.After(now)
		e = e.Prev()
		switch {
		case idle && (p.id.n != theIndex || c.indexes > c.limit/indexShare):
			c.remove(p)
			if cap(p.data) == blockBytes {
				c.spare = p.data
			}
		case !idle && p.id.n == theIndex:
			weight += p.weight
		}
	}
	return c.weight <= weight || c.weight == c.indexes
}

func (c *cache) remove(p *page) {
	delete(c.pages, p.id)
	c.order.Remove(p.place)
	c.charge(p, -p.weight)
}

func (c *cache) reweigh(p *page, weight int64) {
	c.charge(p, weight+pageOverhead-p.weight)
	p.weight = weight + pageOverhead
}

func (c *cache) charge(p *page, change int64) {
	c.weight += change
	if p.id.n == theIndex {
		c.indexes += change
	}
}

// touch notes that a reader has got what it came for.
func (c *cache) touch(p *page) {
	p.keep = time.Time{}
	c.order.MoveToFront(p.place)
}
