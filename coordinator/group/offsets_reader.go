package group

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A OffsetsReader works out the committed offsets in one partition of __consumer_offsets, away from any
// broker. It passes over the records of members.
type OffsetsReader struct{ offsets offsetStore }

// A CommittedOffset is one group's position in one partition.
type CommittedOffset struct {
	Group string
	Target
	Position
}

// NewOffsetsReader returns the ledger of an empty partition.
func NewOffsetsReader() *OffsetsReader { return &OffsetsReader{newOffsetStore()} }

// Replay takes in the partition's next batch.
func (l *OffsetsReader) Replay(codecs *record.Codecs, b record.Batch) (err error) {
	if b.Control() {
		if marker, ok := b.Marker(); ok {
			l.offsets.endTransaction(marker.ProducerID, marker.Commit)
		}
		return nil
	}
	entry := coordinator.Entry{ProducerID: -1}
	if b.Transactional() {
		entry.ProducerID = b.ProducerID()
	}
	unreadable := codecs.Each(b, func(r record.Record) bool {
		if len(r.Key) >= 2 && binary.BigEndian.Uint16(r.Key) <= uint16(offsetRecord) {
			entry.Key, entry.Value, entry.Offset = r.Key, r.Value, r.Offset
			err = l.offsets.replay(entry)
		}
		return err == nil
	})
	if unreadable != nil {
		return unreadable
	}
	return err
}

// Committed lists the offsets in order, without those of open transactions.
func (l *OffsetsReader) Committed() (entries []CommittedOffset) {
	for _, id := range slices.Sorted(maps.Keys(l.offsets.groups)) {
		held := l.offsets.groups[id].committed
		for _, p := range slices.SortedFunc(maps.Keys(held), Partition.compare) {
			entries = append(entries, CommittedOffset{id, Target{p, held[p].topicID}, held[p].Position})
		}
	}
	return entries
}

// OffsetRecord returns the record of __consumer_offsets that commits a position at a time.
func OffsetRecord(group string, p Partition, topicID metadata.UUID, position Position, now time.Time) coordinator.Record {
	return coordinator.Record{
		Key:   offsetKey{group, p}.encode(),
		Value: storedOffset{Position: position, topicID: topicID, committed: now.UnixMilli()}.encode(),
	}
}
