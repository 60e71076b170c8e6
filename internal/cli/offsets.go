package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/admin"
)

// HighWatermarks returns the high watermarks that the leaders tell within [ShortWait].
func (s *Session) HighWatermarks(ctx context.Context, partitions []admin.Partition) admin.Offsets {
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	return admin.KnownOffsets(ctx, s.cluster(), partitions, admin.OffsetQuery{Timestamp: admin.Latest})
}

// AllOffsets asks the leaders for an offset of each partition, and fails unless it gets them all.
func (s *Session) AllOffsets(ctx context.Context, partitions []admin.Partition, query admin.OffsetQuery) (admin.Offsets, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	found := admin.KnownOffsets(ctx, s.cluster(), partitions, query)
	for _, p := range partitions {
		if found.Find(p.TopicPartition) == nil {
			return nil, fmt.Errorf("no leader tells the offsets of %s: see kserve health", p.TopicPartition)
		}
	}
	return found, nil
}

// bounds returns where each partition starts, and where it ends for that kind of reader.
func (s *Session) bounds(ctx context.Context, partitions []admin.Partition, committed bool) (starts, ends admin.Offsets, err error) {
	starts, err = s.AllOffsets(ctx, partitions, admin.OffsetQuery{Timestamp: admin.Earliest})
	if err != nil {
		return nil, nil, err
	}
	latest := admin.OffsetQuery{Timestamp: admin.Latest}
	if committed {
		latest.View = admin.ReadCommitted
	}
	ends, err = s.AllOffsets(ctx, partitions, latest)
	return starts, ends, err
}

// Committed returns a group's offsets.
func (s *Session) Committed(ctx context.Context, group string) (admin.Offsets, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	fetched, err := s.Kadm.FetchOffsets(ctx, group)
	if err == nil {
		err = fetched.Error()
	}
	found := make(admin.Offsets)
	for _, o := range fetched.Sorted() {
		if o.At >= 0 {
			found[admin.TopicPartition{Topic: o.Topic, Partition: o.Partition}] = o.At
		}
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return found, nil
	}
	return found, Refused("read the offsets of group", group, err, "")
}
