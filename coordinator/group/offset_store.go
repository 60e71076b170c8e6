package group

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// expiryTag holds the expiry that OffsetCommit 2-4 may ask for. Kafka has it only in a version of
// the value that lacks the topic's id.
const expiryTag = 10_000

// fixedFieldBytes is room for all but the strings of an offset's key or value.
const fixedFieldBytes = 48

// Partition names a partition as an offset's key does.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

// Position is what a consumer commits.
type Position struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
}

// storedOffset is the value of an offset's record.
type storedOffset struct {
	Position
	topicID metadata.UUID
	// committed and expires are Unix milliseconds. expires is 0 unless the client chose a retention.
	committed, expires int64
	// at is where the record is in the log. Of two records for one partition the later counts, as in compaction.
	at record.Offset
}

// topicRef tells a topic from an earlier or later one of the same name.
type topicRef struct {
	name string
	id   metadata.UUID
}

func (t topicRef) existsIn(image *metadata.Image) bool {
	topic := image.TopicNamed(t.name)
	return topic != nil && topic.ID == t.id
}

// groupOffsets are the offsets of one group. It exists only while it holds any.
type groupOffsets struct {
	committed map[Partition]storedOffset
	// pending holds the offsets of open transactions, by producer id.
	pending map[Partition]map[int64]storedOffset
}

// partitions lists each partition that has a committed or a pending offset, once.
func (o *groupOffsets) partitions() []Partition {
	all := slices.AppendSeq(slices.Collect(maps.Keys(o.committed)), maps.Keys(o.pending))
	slices.SortFunc(all, Partition.compare)
	return slices.Compact(all)
}

// offsetKey is the key of an offset's record.
type offsetKey struct {
	group string
	Partition
}

func (k offsetKey) encode() []byte {
	key := kmsg.OffsetCommitKey{Version: int16(offsetRecord), Group: k.group, Topic: k.Topic, Partition: k.Index}
	return key.AppendTo(make([]byte, 0, fixedFieldBytes+len(k.group)+len(k.Topic)))
}

func (o storedOffset) encode() []byte {
	value := kmsg.OffsetCommitValue{
		Version: taggedValue, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata,
		CommitTimestamp: o.committed, TopicID: o.topicID,
	}
	if o.expires != 0 {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.expires)))
	}
	return value.AppendTo(make([]byte, 0, fixedFieldBytes+len(o.Metadata)))
}

// offsetStore is the offsets of a shard. Only replay changes what it holds.
type offsetStore struct {
	groups map[string]*groupOffsets
	// written holds the keys that each open transaction has written, by producer id.
	written map[int64]map[offsetKey]struct{}
	// topics includes every topic that has an offset here, so that most changes of topics need no search.
	topics map[topicRef]struct{}
	// emptied, if set, is called when a group has lost its last offset.
	emptied func(groupID string)
}

func newOffsetStore() offsetStore {
	return offsetStore{map[string]*groupOffsets{}, map[int64]map[offsetKey]struct{}{}, map[topicRef]struct{}{}, nil}
}

// of returns a group's offsets for reading.
func (s *offsetStore) of(groupID string) *groupOffsets {
	if o := s.groups[groupID]; o != nil {
		return o
	}
	return &groupOffsets{}
}

func (s *shard) replayOffset(entry coordinator.Entry) error {
	var k kmsg.OffsetCommitKey
	if err := k.ReadFrom(entry.Key); err != nil {
		return fmt.Errorf("decoding an offset's key: %w", err)
	}
	key := offsetKey{k.Group, Partition{k.Topic, k.Partition}}
	if entry.Value == nil {
		// Pending offsets go too, since compaction would let the tombstone outlast them.
		o := s.offsets.of(key.group)
		delete(o.committed, key.Partition)
		delete(o.pending, key.Partition)
		s.offsets.dropIfEmpty(key.group)
		return nil
	}
	var v kmsg.OffsetCommitValue
	if err := v.ReadFrom(entry.Value); err != nil {
		return fmt.Errorf("decoding an offset of group %q: %w", key.group, err)
	}
	offset := storedOffset{
		Position: Position{v.Offset, v.LeaderEpoch, v.Metadata}, topicID: v.TopicID, committed: v.CommitTimestamp, at: entry.Offset,
	}
	if field := tagOf(&v.UnknownTags, expiryTag); len(field) == 8 {
		offset.expires = int64(binary.BigEndian.Uint64(field))
	}
	s.offsets.put(key, offset, entry.ProducerID)
	return nil
}

func (s *offsetStore) put(key offsetKey, offset storedOffset, producerID int64) {
	o := s.groups[key.group]
	if o == nil {
		o = &groupOffsets{map[Partition]storedOffset{}, map[Partition]map[int64]storedOffset{}}
		s.groups[key.group] = o
	}
	s.topics[topicRef{key.Topic, offset.topicID}] = struct{}{}
	if producerID < 0 {
		o.committed[key.Partition] = offset
		return
	}
	if o.pending[key.Partition] == nil {
		o.pending[key.Partition] = map[int64]storedOffset{}
	}
	if s.written[producerID] == nil {
		s.written[producerID] = map[offsetKey]struct{}{}
	}
	o.pending[key.Partition][producerID], s.written[producerID][key] = offset, struct{}{}
}

// endTransaction commits or drops the pending offsets of a producer's transaction.
func (s *offsetStore) endTransaction(producerID int64, commit bool) {
	for key := range s.written[producerID] {
		o := s.of(key.group)
		offset, ok := o.pending[key.Partition][producerID]
		if !ok {
			continue // The offset has been deleted meanwhile.
		}
		if old, ok := o.committed[key.Partition]; commit && (!ok || old.at < offset.at) {
			o.committed[key.Partition] = offset
		}
		delete(o.pending[key.Partition], producerID)
		if len(o.pending[key.Partition]) == 0 {
			delete(o.pending, key.Partition)
		}
		s.dropIfEmpty(key.group)
	}
	delete(s.written, producerID)
}

func (s *offsetStore) dropIfEmpty(groupID string) {
	if o := s.groups[groupID]; o != nil && len(o.committed)+len(o.pending) == 0 {
		delete(s.groups, groupID)
		if s.emptied != nil {
			s.emptied(groupID)
		}
	}
}
