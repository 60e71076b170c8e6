package remote

import (
	"container/list"
	"time"
)

const (
	// keepForReader is how long a page that a reader has waited for is kept for that reader, however full the cache is.
	// Without it, many readers would push out each other's pages unread.
	keepForReader = 2 * time.Second
	// pageOverhead is charged for each page, so that small ones are bounded too.
	pageOverhead = 256
	// indexShare protects indexes from eviction while they take up at most 1/indexShare of the cache. Evicting
	// an index frees almost no memory, and costs a waiting reader another request.
	indexShare = 16
	// theIndex is the page number of a segment's index. Blocks count from 0.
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
	// users counts the ranges that refer to the data, plus one during the load. A page with users is not evicted.
	users int
	// keepUntil is the time before which the page is not evicted. With an error, the load is repeated after that time.
	keepUntil time.Time
	place     *list.Element
}

// A Waker is told that a read which had to wait is worth repeating. It must be comparable, and must not wait.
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
	indexes       int64 // the part of weight that indexes take up
	pages         map[pageID]*page
	order         list.List // of *page, the last used in front
	// spare is the buffer of the page last evicted, for the one that takes its place.
	spare []byte
}

func (c *cache) get(id pageID, now time.Time) *page {
	p := c.pages[id]
	if p != nil && p.err != nil && now.After(p.keepUntil) {
		c.remove(p)
		return nil
	}
	return p
}

// admit adds a page that has yet to be loaded, with a buffer of that size. It returns nil if nothing can
// make room. A page that is larger than the whole cache is admitted when no other block is in use.
// An index is always admitted, because its reader needs it to use a block that is loaded already.
func (c *cache) admit(id pageID, size int64, now time.Time) *page {
	room := size
	if size > blockBytes/2 {
		room = max(size, blockBytes) // Buffers of one size can be reused for any block.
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

// shrink evicts pages until the cache has at most the given weight, not counting indexes that are pinned.
// It reports whether it has reached that weight or has evicted all blocks.
func (c *cache) shrink(weight int64, now time.Time) bool {
	for e := c.order.Back(); e != nil && c.weight > weight; {
		p := e.Value.(*page)
		idle := p.users == 0 && !p.keepUntil.After(now)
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

// touch marks a page as just used. The page is then no longer kept for a waiting reader.
func (c *cache) touch(p *page) {
	p.keepUntil = time.Time{}
	c.order.MoveToFront(p.place)
}
