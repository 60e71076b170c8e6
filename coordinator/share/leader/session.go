package leader

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// The session epochs with which a consumer opens and closes a session.
const (
	OpeningEpoch = 0
	ClosingEpoch = -1
)

const (
	// maxSessionEntries bounds the partitions of all share sessions together.
	maxSessionEntries = 500_000
	// releaseWait is how long the request that closes a session waits for its records to be released.
	releaseWait = time.Second
)

// Consumer is a member of a share group.
type Consumer struct{ Group, Member string }

// Session is the partitions that one consumer fetches from this broker. Its requests may overlap.
type Session struct {
	group      *group
	member     string
	connection *Connection // nil if there is none
	ended      atomic.Bool

	// Manager.mu guards the rest.
	epoch int32
	// entries are in the order in which the next fetch tries them.
	entries []*entry
	byID    map[metadata.PartitionID]*entry
}

// entry is one partition of a session.
type entry struct {
	id metadata.PartitionID
	// isNew is set until a fetch has looked at the entry.
	isNew bool
	// isNews says that the consumer is to hear of the partition even if it has no records: it was added, or had an error.
	isNews bool
}

// Connection is the sessions that were opened over one connection. They end with it.
type Connection struct {
	m        *Manager
	sessions []*Session // guarded by Manager.mu
}

// NewConnection returns a connection without sessions, which must be closed.
func (m *Manager) NewConnection() *Connection { return &Connection{m: m} }

// HasTopic reports whether one of the sessions has a partition of a topic.
func (c *Connection) HasTopic(id [16]byte) bool {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	return slices.ContainsFunc(c.sessions, func(s *Session) bool {
		return slices.ContainsFunc(s.entries, func(e *entry) bool { return e.id.Topic == id })
	})
}

// Close ends the sessions, and has their records released.
func (c *Connection) Close() {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	for len(c.sessions) > 0 {
		c.m.end(c.sessions[0])
	}
}

// Open starts a consumer's session, in place of any that it has. The consumer keeps the records that it holds.
func (m *Manager) Open(c Consumer, over *Connection, partitions []metadata.PartitionID) (*Session, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.groups[c.Group]
	if g == nil {
		g = &group{id: c.Group, sessions: map[string]*Session{}, partitions: map[metadata.PartitionID]*partition{}}
	}
	sessions, entries, old := m.sessions, m.sessionEntries, g.sessions[c.Member]
	if old != nil {
		sessions, entries = sessions-1, entries-len(old.entries)
	}
	if most := m.Config.ShareGroups.MaxSessions; sessions >= most {
		return nil, errcode.New(kerr.ShareSessionLimitReached,
			"This broker already has %d share sessions. Close idle consumers, or raise group.share.max.share.sessions.", most)
	}
	if entries+len(partitions) > maxSessionEntries {
		return nil, tooManyEntries()
	}
	if old != nil {
		m.remove(old)
	}
	s := &Session{group: g, member: c.Member, connection: over, epoch: OpeningEpoch + 1, byID: map[metadata.PartitionID]*entry{}}
	if m.groups == nil {
		m.groups = map[string]*group{}
	}
	m.groups[g.id], g.sessions[c.Member] = g, s
	m.sessions++
	m.add(s, partitions)
	if over != nil {
		over.sessions = append(over.sessions, s)
	}
	return s, nil
}

func tooManyEntries() error {
	return errcode.New(kerr.ShareSessionLimitReached,
		"This broker's share sessions would have more than %d partitions. Run fewer consumers, or more brokers.", maxSessionEntries)
}

// Continue counts a further request of a session, and changes the session's partitions. With [ClosingEpoch] it only finds
// the session.
func (m *Manager) Continue(c Consumer, epoch int32, add, forget []metadata.PartitionID) (*Session, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var s *Session
	if g := m.groups[c.Group]; g != nil {
		s = g.sessions[c.Member]
	}
	switch {
	case s == nil:
		return nil, errcode.New(kerr.ShareSessionNotFound, "This member has no share session here. Open one with a ShareFetch of epoch 0.")
	case epoch == ClosingEpoch:
		return s, nil
	case epoch != s.epoch:
		return nil, errcode.New(kerr.InvalidShareSessionEpoch,
			"The share session expects epoch %d, not %d. Open a new one.", s.epoch, epoch)
	}
	add = slices.DeleteFunc(slices.Clone(add), func(id metadata.PartitionID) bool { return s.byID[id] != nil })
	if m.sessionEntries+len(add) > maxSessionEntries {
		return nil, tooManyEntries()
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	m.add(s, add)
	m.forget(s, forget)
	return s, nil
}

func (m *Manager) add(s *Session, partitions []metadata.PartitionID) {
	for _, id := range partitions {
		if s.byID[id] == nil {
			e := &entry{id: id, isNew: true, isNews: true}
			s.byID[id], s.entries = e, append(s.entries, e)
			m.sessionEntries++
		}
	}
}

func (m *Manager) forget(s *Session, partitions []metadata.PartitionID) {
	if len(partitions) == 0 {
		return
	}
	for _, id := range partitions {
		delete(s.byID, id)
	}
	m.sessionEntries -= len(s.entries) - len(s.byID)
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return s.byID[e.id] == nil })
}

// End closes a session. It returns when the consumer's records are available to others, or if that takes too long.
func (m *Manager) End(ctx context.Context, s *Session) {
	m.mu.Lock()
	releases := m.end(s)
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, releaseWait)
	defer cancel()
	for _, w := range releases {
		_ = w.wait(ctx) // The partition tries again by itself.
	}
}

// end closes a session, and returns the writes that release its records.
func (m *Manager) end(s *Session) (releases []*write) {
	if s.ended.Load() {
		return nil
	}
	m.remove(s)
	g, now := s.group, time.Now()
	for id, p := range g.partitions {
		// As in Kafka, a consumer keeps the records of a partition that its session has forgotten, but not past the last session.
		hasLeft := func(member string) bool { return !g.inUse() || member == s.member && s.byID[id] != nil }
		if w := p.endLocks(hasLeft, now); w != nil {
			releases = append(releases, w)
		}
	}
	m.unloadIfUnused(g)
	return releases
}

func (m *Manager) remove(s *Session) {
	s.ended.Store(true)
	delete(s.group.sessions, s.member)
	m.sessions--
	m.sessionEntries -= len(s.entries)
	if c := s.connection; c != nil {
		c.sessions = slices.DeleteFunc(c.sessions, func(other *Session) bool { return other == s })
	}
}
