package group

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
)

// modernRecordTypes numbers the five records in which every type of [modernGroup] is stored. A key is the
// record type, the group id and, for the last three, a member id.
//
// Each record sets or clears a part of the state that no other key touches, and a group or member exists while
// any part of it does. So replay depends only on the last record of each key, which is all that compaction keeps.
type modernRecordTypes struct {
	groupMetadata, targetMetadata                       recordType
	memberMetadata, targetAssignment, currentAssignment recordType
}

func modernKey(kind recordType, ids ...string) []byte {
	key := kbin.AppendInt16(nil, int16(kind))
	for _, id := range ids {
		key = kbin.AppendString(key, id)
	}
	return key
}

// targetMetadata is the value of the record that completes a target assignment.
type targetMetadata struct {
	assignmentEpoch int32
	unixMillis      int64
}

func (v *targetMetadata) fields(c *flexible.Codec) {
	c.Int32(&v.assignmentEpoch)
	c.End(flexible.Tag{Code: func(c *flexible.Codec) { c.Int64(&v.unixMillis) }})
}

func (g *modernGroup[M, T]) assignmentEpochRecord(epoch int32, now time.Time) coordinator.Record {
	return g.record(g.recordTypes.targetMetadata, (&targetMetadata{epoch, now.UnixMilli()}).fields)
}

// record returns a record about the group or, given an id, about one of its members.
func (g *modernGroup[M, T]) record(kind recordType, fields func(*flexible.Codec), memberID ...string) coordinator.Record {
	return coordinator.Record{Key: modernKey(kind, append([]string{g.id}, memberID...)...), Value: flexible.Encode(fields)}
}

func (g *modernGroup[M, T]) memberTombstones(id string) []coordinator.Record {
	return []coordinator.Record{
		{Key: modernKey(g.recordTypes.currentAssignment, g.id, id)},
		{Key: modernKey(g.recordTypes.targetAssignment, g.id, id)},
		{Key: modernKey(g.recordTypes.memberMetadata, g.id, id)},
	}
}

func (g *modernGroup[M, T]) tombstones() (records []coordinator.Record) {
	for _, m := range sortedValues(g.members) {
		records = append(records, g.memberTombstones(m.core().id)...)
	}
	return append(records,
		coordinator.Record{Key: modernKey(g.recordTypes.targetMetadata, g.id)},
		coordinator.Record{Key: modernKey(g.recordTypes.groupMetadata, g.id)})
}

// replayable is a group that embeds a [modernGroup], as [modernReplayer] sees it.
type replayable interface {
	group
	// replay applies one of the group's records. The member id is empty if the record is about the whole group.
	replay(kind recordType, memberID string, r coordinator.Record) error
	isBlank() bool
}

// modernReplayer returns the replayer for all records of one type of [modernGroup].
//
// If the id belongs to a group of another type, a record with a value replaces that group. Its tombstones were
// written first, so compaction has removed or will remove all that it had.
func modernReplayer[G replayable](newGroup func(s *shard, id string) G) replayer {
	return func(s *shard, entry coordinator.Entry) error {
		key := kbin.Reader{Src: entry.Key}
		kind, id, memberID := recordType(key.Int16()), key.String(), ""
		if len(key.Src) > 0 {
			memberID = key.String()
		}
		g, exists := s.groups[id].(G)
		if !exists {
			g = newGroup(s, id)
		}
		err := errors.Join(key.Complete(), g.replay(kind, memberID, entry.Record))
		switch {
		case err != nil:
			return fmt.Errorf("it is a malformed record of type %d, for the group %q: %w", kind, id, err)
		case !g.isBlank():
			s.groups[id] = g
		case exists:
			delete(s.groups, id)
		}
		return nil
	}
}

// isBlank reports whether nothing is left of the group's records.
func (g *modernGroup[M, T]) isBlank() bool {
	return g.epoch == 0 && g.assignmentEpoch == firstGroupEpoch && g.empty() && len(g.targets) == 0
}

func (g *modernGroup[M, T]) replayTargetMetadata(r coordinator.Record) error {
	value := targetMetadata{assignmentEpoch: firstGroupEpoch}
	err := flexible.Decode(r.Value, value.fields)
	g.assignmentEpoch = value.assignmentEpoch
	return err
}

// replayTarget applies the record of a member's target, which the caller has decoded.
func (g *modernGroup[M, T]) replayTarget(memberID string, r coordinator.Record, target T) {
	g.targets[memberID] = target
	if r.Value == nil {
		delete(g.targets, memberID)
	}
}

// replayMember notes that one of a member's two records has been written or deleted, and adds or drops the member
// accordingly. It returns the member, also a dropped one, for the caller to apply the record's content.
func (g *modernGroup[M, T]) replayMember(kind recordType, id string, r coordinator.Record) M {
	m, found := g.members[id]
	if !found {
		m = g.outer.newMember(id)
		g.members[id] = m
	}
	c := m.core()
	if kind == g.recordTypes.currentAssignment {
		c.hasAssignment = r.Value != nil
	} else {
		g.shard.memberMetadataBytes += storedSize(r) - c.metadataBytes
		c.metadataBytes = storedSize(r)
	}
	if c.metadataBytes == 0 && !c.hasAssignment {
		c.session.Stop()
		c.deadline.Stop()
		delete(g.members, id)
	}
	return m
}

// countSubscription adds n, which is 1 or -1, to the subscribers of each of a member's topics.
func (g *modernGroup[M, T]) countSubscription(topics []string, n int) {
	for _, topic := range topics {
		addCount(g.subscribers, topic, n)
	}
}

func addCount[K comparable](counts map[K]int, key K, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// storedSize returns the bytes that a record keeps in a compacted log, which is 0 for a tombstone.
func storedSize(r coordinator.Record) int {
	if r.Value == nil {
		return 0
	}
	return len(r.Key) + len(r.Value)
}
