package replica

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

const (
	// A fetch with openingEpoch opens a session. A fetch with closingEpoch closes its session, if any, and does without
	// one.
	openingEpoch, closingEpoch = 0, -1
	// sessionIdle is how long a consumer's unused session keeps its slot when another consumer wants one.
	sessionIdle = 2 * time.Minute
	// maxCachedEntries bounds the partitions of all consumers' sessions together, at some 60 MiB.
	// Past it, as when the slots are full, a consumer gets no session and sends full fetches.
	maxCachedEntries = 200_000
	// memoryPerEntry lowers maxCachedEntries under a memory limit, so that the sessions take about a twelfth of the
	// limit.
	memoryPerEntry = 8 << 10
	// maxFollowerEntries bounds a follower's session, at the most partitions that a cluster holds.
	maxFollowerEntries = 1_000_000
)

// sessionCache holds the open fetch sessions. Each registered broker may have one as a follower,
// whatever the consumers do.
type sessionCache struct {
	mu         *sync.Mutex
	slots      int
	maxEntries int
	byID       map[int32]*session
	followers  map[ids.Node]*session
	entries    int
}

func newSessionCache(cfg *config.Node) sessionCache {
	return sessionCache{
		mu: new(sync.Mutex), slots: cfg.FetchSessionSlots, maxEntries: int(cfg.Limits.Memory.Part(memoryPerEntry, maxCachedEntries)),
		byID: map[int32]*session{}, followers: map[ids.Node]*session{},
	}
}

func isFull(req *kmsg.FetchRequest) bool {
	return req.Version < 7 || req.SessionEpoch == openingEpoch || req.SessionEpoch == closingEpoch
}

// acquire returns the request's session, which the caller owns until it calls release. A new session is cached only if
// mayKeep is set.
func (c *sessionCache) acquire(req *kmsg.FetchRequest, who reader, principal string, mayKeep bool, now time.Time) (*session, error) {
	var evicted []*session
	defer func() {
		for _, s := range evicted {
			s.close()
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	useIDs, s := req.Version >= 13, c.byID[req.SessionID]
	if s != nil && s.principal != principal {
		s = nil
	}
	if !isFull(req) {
		switch {
		case s == nil || s.who.replica != who.replica:
			return nil, kerr.FetchSessionIDNotFound
		case s.epoch != req.SessionEpoch || s.busy:
			return nil, kerr.InvalidFetchSessionEpoch
		case s.useIDs != useIDs:
			return nil, kerr.FetchSessionTopicIDError
		}
		s.epoch, s.busy, s.lastUsed = s.epoch%math.MaxInt32+1, true, now
		if s.who.committedOnly != who.committedOnly {
			s.activateAll()
		}
		s.who = who // Everything but the replica may change with each request.
		return s, nil
	}

	if s != nil && s.who.replica.ID == who.replica.ID {
		evicted = c.evict(s, evicted)
	}
	size := 0
	for _, t := range req.Topics {
		size += len(t.Partitions)
	}
	s = newSession(who, principal, useIDs, size)
	if req.Version < 7 || req.SessionEpoch == closingEpoch || !mayKeep {
		return s, nil
	}
	if who.isFollower() {
		if old := c.followers[who.replica.ID]; old != nil {
			evicted = c.evict(old, evicted)
		}
		c.followers[who.replica.ID] = s
	} else {
		if !c.hasRoom(size) {
			for _, old := range c.byID {
				if !old.who.isFollower() && now.Sub(old.lastUsed) > sessionIdle {
					evicted = c.evict(old, evicted)
				}
			}
		}
		if !c.hasRoom(size) {
			return s, nil
		}
	}
	for s.id == 0 || c.byID[s.id] != nil {
		s.id = rand.Int32()
	}
	s.epoch, s.busy, s.lastUsed = 1, true, now
	c.byID[s.id] = s
	return s, nil
}

func (c *sessionCache) hasRoom(entries int) bool {
	return len(c.byID)-len(c.followers) < c.slots && c.entries+entries <= c.maxEntries
}

// evict removes a session. If the session is idle, evict adds it to those that the caller must close after unlocking.
// Otherwise its owner closes it.
func (c *sessionCache) evict(s *session, toClose []*session) []*session {
	delete(c.byID, s.id)
	if c.followers[s.who.replica.ID] == s {
		delete(c.followers, s.who.replica.ID)
	}
	c.entries -= s.counted
	s.evicted = true
	if s.busy {
		s.alert(&s.interrupted)
		return toClose
	}
	return append(toClose, s)
}

// end removes a session that the caller owns.
func (c *sessionCache) end(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.evicted {
		c.evict(s, nil)
	}
}

// release ends a request's ownership. It reports whether the session lives on.
func (c *sessionCache) release(s *session) bool {
	if s.id != 0 && c.keep(s) {
		return true
	}
	s.close()
	return false
}

func (c *sessionCache) keep(s *session) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.evicted {
		fits := len(s.entries)+len(s.blocked) <= maxFollowerEntries
		if !s.who.isFollower() {
			c.entries += len(s.entries) - s.counted
			s.counted = len(s.entries)
			fits = c.entries <= c.maxEntries
		}
		if !fits {
			c.evict(s, nil)
		}
	}
	s.busy = false
	return !s.evicted
}

// interrupt ends a follower's parked fetch, or else its next one.
func (c *sessionCache) interrupt(follower ids.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.followers[follower]; s != nil {
		s.alert(&s.interrupted)
	}
}

// metadataChanged has the followers' blocked entries read again.
func (c *sessionCache) metadataChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.followers {
		s.alert(&s.retryBlocked)
	}
}
