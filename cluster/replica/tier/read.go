package tier

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Read returns records from an offset that is only in the tier. It does not wait for the store: it returns nil, and wakes
// the waker when the records have arrived. The manager must have a [Manager.Reader].
func (m *Manager) Read(r Replica, offset record.Offset, maxBytes int, atLeastOne bool, waker remote.Waker) (*remote.Range, error) {
	stored, i := m.Image().Stored(r.ID), r.Tier.Find(offset)
	seg := r.Tier.At(i)
	records, err := m.Reader.Read(stored, seg, offset, maxBytes, atLeastOne, waker)
	if err != nil || records == nil {
		return nil, err
	}
	if records.Len() > 0 && i+1 < r.Tier.Len() && seg.End < r.Log.Bounds().Start && seg.NearsEnd(records.Next()) {
		m.Reader.Prepare(stored, r.Tier.At(i+1))
	}
	return records, nil
}

// RemotePart is the part of a partition that is only in the tier, at one moment. It is empty if the topic is not tiered.
// It needs no lock.
type RemotePart struct {
	metadata.Tier
	// PartitionStart is where the partition starts, and LocalStart is where the disk takes over.
	PartitionStart, LocalStart record.Offset

	m  *Manager
	id metadata.PartitionID
}

// RemotePart returns the part that lies before a replica's log. The caller holds the partition's mutex.
func (m *Manager) RemotePart(id metadata.PartitionID, s *State, local log.Bounds) RemotePart {
	part := RemotePart{m: m, id: id, PartitionStart: s.PartitionStart(local)}
	part.LocalStart = max(part.PartitionStart, local.Start)
	if s != nil && local.Start <= s.End {
		part.Tier = s.Tier
	}
	return part
}

// Search finds the first record with at least the given timestamp, or with latest set, the record with the greatest one.
func (r RemotePart) Search(ctx context.Context, timestamp int64, latest bool) (log.TimestampAndOffset, bool, error) {
	if r.PartitionStart == r.LocalStart {
		return log.TimestampAndOffset{}, false, nil
	}
	if r.m.Reader == nil {
		return log.TimestampAndOffset{}, false, ErrNoStore
	}
	s := remote.Search{
		Reader: r.m.Reader, Partition: r.m.Image().Stored(r.id),
		Segments: slices.Collect(r.From(r.PartitionStart)), From: r.PartitionStart, To: r.LocalStart,
	}
	if latest {
		return s.Latest(ctx)
	}
	return s.FirstAtOrAfter(ctx, timestamp)
}

// Reaches reports whether the part may have a record with at least the given timestamp.
func (r RemotePart) Reaches(timestamp int64) bool {
	for seg := range r.From(r.PartitionStart) {
		if seg.Base < r.LocalStart && seg.MaxTime >= timestamp {
			return true
		}
	}
	return false
}

// Describe returns an offset of the partition together with its leader epoch, which comes from the tier or else from the log.
func (r RemotePart) Describe(o record.Offset, l *log.Log) log.TimestampAndOffset {
	if i := r.Find(o); i < r.Len() {
		return log.TimestampAndOffset{Offset: o, Timestamp: -1, Epoch: r.At(i).EpochAt(o)}
	}
	return log.TimestampAndOffset{Offset: o, Timestamp: -1, Epoch: l.EpochAt(o)}
}
