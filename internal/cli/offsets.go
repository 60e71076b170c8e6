package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An offsetQuery is what ListOffsets asks: a time in milliseconds, or one of the log's ends.
type offsetQuery struct {
	timestamp int64
	committed bool
	// asReplica counts the records past the high watermark too. It takes the right to replicate.
	asReplica bool
}

// debuggingReplicaID is the replica id of a tool that wants a replica's view of the log.
const debuggingReplicaID = -2

var (
	earliest = offsetQuery{timestamp: -2}
	latest   = offsetQuery{timestamp: -1}
	logEnd   = offsetQuery{timestamp: -1, asReplica: true}
)

type offsets map[partitionID]int64

// find returns nil for a partition whose offset is not known.
func (o offsets) find(id partitionID) *int64 {
	if offset, ok := o[id]; ok {
		return &offset
	}
	return nil
}

// knownOffsets asks all leaders at once, and leaves out the partitions that have none or whose
// leader does not answer. kadm would keep retrying those, when a description is needed most.
func (s *session) knownOffsets(ctx context.Context, partitions []partition, query offsetQuery) offsets {
	led := make(map[int32][]partition)
	for _, p := range partitions {
		if !p.unavailable() {
			led[p.leader] = append(led[p.leader], p)
		}
	}
	var (
		all     = make(offsets)
		mu      sync.Mutex
		leaders sync.WaitGroup
	)
	for leader, partitions := range led {
		leaders.Go(func() {
			found := s.askLeader(ctx, leader, partitions, query)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, found)
		})
	}
	leaders.Wait()
	return all
}

// askLeader repeats its question to a leader that has yet to take up a partition.
func (s *session) askLeader(ctx context.Context, leader int32, partitions []partition, query offsetQuery) offsets {
	req := kmsg.NewPtrListOffsetsRequest()
	if query.committed {
		req.IsolationLevel = 1
	}
	if query.asReplica {
		req.ReplicaID = debuggingReplicaID
	}
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked, t := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		asked.Partition, asked.Timestamp = p.Partition, query.timestamp
		t.Partitions = append(t.Partitions, asked)
	}
	found := make(offsets)
	_ = await(ctx, func() (bool, error) { // the caller sees what is absent
		resp, err := req.RequestWith(ctx, s.client.Broker(int(leader)))
		if err != nil {
			return false, err
		}
		settled := true
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 {
					found[partitionID{t.Topic, p.Partition}] = p.Offset
				}
				settled = settled && !kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return settled, nil
	})
	return found
}

// watermarks returns the high watermarks that can be had at a glance.
func (s *session) watermarks(ctx context.Context, partitions []partition) offsets {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	return s.knownOffsets(ctx, partitions, latest)
}

// allOffsets fails unless it has an answer for every partition.
func (s *session) allOffsets(ctx context.Context, partitions []partition, query offsetQuery) (offsets, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	found := s.knownOffsets(ctx, partitions, query)
	for _, p := range partitions {
		if found.find(p.partitionID) == nil {
			return nil, fmt.Errorf("no leader tells the offsets of %s: see kserve health", p.partitionID)
		}
	}
	return found, nil
}

// bounds returns where each partition starts, and where it ends for that kind of reader.
func (s *session) bounds(ctx context.Context, partitions []partition, committed bool) (starts, ends offsets, err error) {
	starts, err = s.allOffsets(ctx, partitions, earliest)
	if err != nil {
		return nil, nil, err
	}
	ends, err = s.allOffsets(ctx, partitions, offsetQuery{timestamp: latest.timestamp, committed: committed})
	return starts, ends, err
}

// committed returns a group's offsets.
func (s *session) committed(ctx context.Context, group string) (offsets, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	fetched, err := s.admin.FetchOffsets(ctx, group)
	if err == nil {
		err = fetched.Error()
	}
	found := make(offsets)
	for _, o := range fetched.Sorted() {
		if o.At >= 0 {
			found[partitionID{o.Topic, o.Partition}] = o.At
		}
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return found, nil
	}
	return found, refused("read the offsets of group", group, err, "")
}
