package share

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
	"github.com/kserve-broker/kserve/protocol/record"
)

// recordType is the number with which the key of a record begins.
type recordType int16

const (
	snapshotType recordType = 0
	updateType   recordType = 1
)

func (k Key) encode(t recordType) []byte {
	b := kbin.AppendString(kbin.AppendInt16(nil, int16(t)), k.Group)
	return kbin.AppendInt32(kbin.AppendUuid(b, k.Partition.Topic), k.Partition.Index)
}

func typeOf(key []byte) recordType { return recordType((&kbin.Reader{Src: key}).Int16()) }

// KeyOf returns the share partition that the key of a record of __share_group_state names.
func KeyOf(key []byte) (k Key, err error) {
	r := kbin.Reader{Src: key}
	r.Int16()
	k.Group = r.String()
	k.Partition.Topic = r.Uuid()
	k.Partition.Index = r.Int32()
	return k, r.Complete()
}

// progress is the part of a share partition's state that both types of record hold.
type progress struct {
	// snapshotEpoch counts the snapshots. An update repeats that of the snapshot that it follows.
	snapshotEpoch int32
	leaderEpoch   record.Epoch
	startOffset   record.Offset
	completeCount int32
	batches       []StateBatch
}

// snapshot is Kafka's ShareSnapshotValue: the whole state of a share partition.
type snapshot struct {
	progress
	stateEpoch int32
	// created and written are in Unix milliseconds. They differ once the snapshot has been written again because of its age.
	created, written int64
}

func (s *snapshot) fields(c *flexible.Codec) {
	c.Int32(&s.snapshotEpoch)
	c.Int32(&s.stateEpoch)
	c.Int32((*int32)(&s.leaderEpoch))
	c.Int64((*int64)(&s.startOffset))
	c.Int64(&s.created)
	c.Int64(&s.written)
	s.lastFields(c)
}

func (s snapshot) record(key Key) coordinator.Record {
	return coordinator.Record{Key: key.encode(snapshotType), Value: flexible.Encode(s.fields)}
}

// updateFields is Kafka's ShareUpdateValue, whose batches are only those that have changed.
func (p *progress) updateFields(c *flexible.Codec) {
	c.Int32(&p.snapshotEpoch)
	c.Int32((*int32)(&p.leaderEpoch))
	c.Int64((*int64)(&p.startOffset))
	p.lastFields(c)
}

func (p progress) updateRecord(key Key) coordinator.Record {
	return coordinator.Record{Key: key.encode(updateType), Value: flexible.Encode(p.updateFields)}
}

func (p *progress) lastFields(c *flexible.Codec) {
	flexible.Array(c, &p.batches, func(c *flexible.Codec, b *StateBatch) {
		c.Int64((*int64)(&b.First))
		c.Int64((*int64)(&b.Last))
		c.Int8((*int8)(&b.State))
		c.Int16(&b.DeliveryCount)
		c.End()
	})
	c.End(flexible.Tag{Number: 0, Omit: p.completeCount == UnknownCount, Code: func(c *flexible.Codec) { c.Int32(&p.completeCount) }})
}

// after returns the progress with an update applied.
func (p progress) after(update progress) progress {
	p.leaderEpoch, p.completeCount = update.leaderEpoch, update.completeCount
	p.startOffset = max(p.startOffset, update.startOffset)
	p.batches = merge(p.batches, update.batches, p.startOffset)
	return p
}

func tombstone(key Key) coordinator.Record { return coordinator.Record{Key: key.encode(snapshotType)} }
