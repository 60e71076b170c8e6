package replica

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/protocol/record"
)

// session is the set of partitions that one client fetches (KIP-227). A fetch looks only at the entries that are
// active, so its cost follows the traffic and not the size of the set. A fetch without a session gets one that lasts
// for that request.
//
// One request at a time owns a session. Partitions use only the fields that mu guards.
type session struct {
	id     int32 // 0 if not cached
	who    reader
	useIDs bool
	// principal opened the session, and acls were in force at its last fetch.
	principal string
	acls      metadata.ACLs

	entries map[entryKey]*entry
	// blocked holds a follower's entries that have an error which only new metadata can cure.
	blocked []*entry
	// examined and waiting are the owner's scratch space.
	examined, waiting []*entry
	timer             *time.Timer

	// The cache's mutex guards the next five fields.
	epoch    int32
	lastUsed time.Time
	busy     bool
	evicted  bool
	counted  int // how many of the cache's entries are this session's

	mu     sync.Mutex
	active []*entry
	// interrupted ends the current or next wait at once. retryBlocked has the blocked entries read again.
	interrupted, retryBlocked bool
	wake                      chan struct{}
}

// entryKey is how a request names a partition: by topic name or by topic id.
type entryKey struct {
	name  string
	id    metadata.UUID
	index int32
}

// entry is one partition of a session.
type entry struct {
	session *session
	key     entryKey
	position
	// topic is the id that the key stands for. A name stays bound to that id until an error has been sent, so that a
	// fetch never passes silently to a new topic of the same name.
	topic metadata.UUID
	// name is the topic's, once a fetch has found it.
	name string
	// partition is where the entry may be registered as a watcher, at slot.
	partition *Partition
	slot      int

	// lastSent is what the client last heard, without the records. result is the answer that is being prepared.
	lastSent, result readResult
	// isNew forces an answer. The next three say which of the session's lists hold the entry.
	isNew, isExamined, isWaiting, isBlocked, forgotten bool

	isActive bool // guarded by session.mu
}

func newSession(who reader, principal string, useIDs bool, size int) *session {
	return &session{who: who, principal: principal, useIDs: useIDs, entries: make(map[entryKey]*entry, size), wake: make(chan struct{}, 1)}
}

// add takes in the positions that a request names, and activates their entries.
func (s *session) add(req *kmsg.FetchRequest) {
	for i := range req.Topics {
		t := &req.Topics[i]
		for j := range t.Partitions {
			p := &t.Partitions[j]
			key := entryKey{t.Topic, t.TopicID, p.Partition}
			e := s.entries[key]
			if e == nil {
				e = &entry{session: s, key: key, topic: t.TopicID, isNew: true}
				s.entries[key] = e
			}
			e.position = position{maxBytes: int(p.PartitionMaxBytes), Position: isr.Position{
				Offset: record.Offset(p.FetchOffset), LogStart: record.Offset(p.LogStartOffset),
				LeaderEpoch: max(record.Epoch(p.CurrentLeaderEpoch), record.NoEpoch),
				LastEpoch:   max(record.Epoch(p.LastFetchedEpoch), record.NoEpoch),
			}}
			e.lastSent.err = nil
			s.activate(e)
		}
	}
}

// forget drops the entries that an incremental request no longer wants.
func (s *session) forget(req *kmsg.FetchRequest) {
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			if e := s.entries[entryKey{t.Topic, t.TopicID, index}]; e != nil {
				delete(s.entries, e.key)
				e.forgotten = true
				e.detach()
			}
		}
	}
}

// checkACLs activates every entry if the ACLs have changed, so that a consumer hears at once that it has
// lost a partition, even an idle one.
func (s *session) checkACLs(acls metadata.ACLs) {
	if s.acls != acls {
		s.acls = acls
		s.activateAll()
	}
}

func (s *session) activateAll() {
	for _, e := range s.entries {
		s.activate(e)
	}
}

// activate marks an entry as worth reading, and wakes the request that is parked on the session.
func (s *session) activate(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.isActive {
		e.isActive = true
		s.active = append(s.active, e)
		if len(s.active) == 1 {
			workset.Signal(s.wake)
		}
	}
}

// alert sets one of the session's two flags, and wakes its request.
func (s *session) alert(flag *bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*flag = true
	workset.Signal(s.wake)
}

// collect moves the active entries to the end of waiting. It reports whether the request was
// interrupted.
func (s *session) collect() (interrupted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.wake:
	default:
	}
	for _, e := range s.active {
		e.isActive = false
		s.enqueue(e)
	}
	clear(s.active)
	s.active = s.active[:0]
	if s.retryBlocked {
		for _, e := range s.blocked {
			e.isBlocked = false
			s.enqueue(e)
		}
		s.blocked = nil
	}
	interrupted, s.interrupted, s.retryBlocked = s.interrupted, false, false
	return interrupted
}

func (s *session) enqueue(e *entry) {
	if !e.isWaiting && !e.forgotten {
		e.isWaiting = true
		s.waiting = append(s.waiting, e)
	}
}

// close takes the session's entries off their partitions.
func (s *session) close() {
	for _, e := range s.entries {
		e.detach()
	}
}

func (e *entry) detach() {
	if e.partition != nil {
		e.partition.unwatch(e)
		e.partition = nil
	}
}
