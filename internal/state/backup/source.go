package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxListedPartitions keeps a ListOffsets request within the 1,000 tagged fields that a broker accepts. Each
	// partition has one.
	maxListedPartitions = 1000
)

var (
	// errLogChanged says that the log no longer has the offset, or the batch, at which it was being read.
	errLogChanged = errors.New("its records were deleted or replaced while they were being read")
	// errDeleted says that the topic no longer exists.
	errDeleted = errors.New("the topic was deleted")
)

// Exporter is what a backup needs from a cluster beyond Kafka's protocol. kserve serves it under /export in its HTTP API.
type Exporter interface {
	// Export describes the cluster's present metadata, and says whether its history includes the given point.
	Export(ctx context.Context, since inspect.Point) (inspect.Export, error)
	// HoldCommits keeps transactions from committing for at most the given time. A time of 0 ends the hold.
	HoldCommits(ctx context.Context, d time.Duration) error
}

// Source is a running cluster.
type Source struct {
	Client *kgo.Client
	Exporter
	// Timeout bounds each request, and how long one that keeps failing is repeated.
	Timeout time.Duration
}

// source adds retries and a cache of leaders to a Source. It is safe for concurrent use.
type source struct {
	Source

	mu      sync.Mutex
	leaders map[topicID][]kmsg.MetadataResponseTopicPartition
	deleted map[topicID]bool
	// lostStarts has, for each log, the first offsets that its leader has reported as lost.
	lostStarts map[metadata.PartitionID]offsetRange
}

func newSource(from Source) *source {
	return &source{
		Source: from, leaders: map[topicID][]kmsg.MetadataResponseTopicPartition{}, deleted: map[topicID]bool{},
		lostStarts: map[metadata.PartitionID]offsetRange{},
	}
}

// exportSince returns an export that says whether the cluster's history includes since. It does not ask that if the
// cluster was last seen below format 2, because such a cluster may run a release that does not know the question.
func (s *source) exportSince(ctx context.Context, since, lastSeen inspect.Point) (export inspect.Export, err error) {
	if lastSeen.Term == "" {
		since = inspect.Point{}
	}
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		export, err = s.Export(ctx, since)
		return err
	})
	return export, err
}

// retry repeats an attempt until it succeeds, fails for good, or has been failing for too long.
func (s *source) retry(ctx context.Context, attempt func(context.Context) error) error {
	var since time.Time
	return admin.Retry(ctx, backoff.New(10*time.Millisecond, 500*time.Millisecond), func() (bool, error) {
		bounded, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		err := attempt(bounded)
		code, answered := errors.AsType[*kerr.Error](err)
		switch {
		case err == nil, errors.Is(err, errLogChanged), errors.Is(err, errDeleted), answered && !code.Retriable:
			return true, err
		case since.IsZero():
			since = time.Now()
		case time.Since(since) > s.Timeout:
			return true, fmt.Errorf("%w; gave up after %v: check kserve health, or raise --timeout", err, s.Timeout)
		}
		return false, nil
	})
}

// errorOfCode converts an error code about a topic, and returns errDeleted if the topic is gone. A broker that lags
// also calls a new topic unknown, so only the export can confirm a deletion.
func (s *source) errorOfCode(ctx context.Context, t *topic, code int16) error {
	if code != kerr.UnknownTopicID.Code && code != kerr.UnknownTopicOrPartition.Code {
		return kerr.ErrorForCode(code)
	}
	if s.isDeleted(t) {
		return errDeleted
	}
	id := metadata.UUID(t.ID).String()
	now, err := s.Export(ctx, inspect.Point{})
	if err != nil || slices.ContainsFunc(now.Topics, func(e inspect.ExportedTopic) bool { return e.ID == id }) {
		return kerr.ErrorForCode(code)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleted[t.ID] = true
	return errDeleted
}

func (s *source) isDeleted(t *topic) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.deleted[t.ID]
}

// leader returns the last known leader of a partition. With fresh, it asks the cluster first.
func (s *source) leader(ctx context.Context, at partitionRef, fresh bool) (int32, error) {
	s.mu.Lock()
	known := s.leaders[at.topic.ID]
	s.mu.Unlock()
	if fresh || known == nil {
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: at.topic.ID}}}).RequestWith(ctx, s.Client)
		if err != nil {
			return 0, err
		}
		for _, t := range resp.Topics {
			if err := s.errorOfCode(ctx, at.topic, t.ErrorCode); err != nil {
				return 0, err
			}
			known = t.Partitions
		}
		s.mu.Lock()
		s.leaders[at.topic.ID] = known
		s.mu.Unlock()
	}
	for _, p := range known {
		if p.Partition == at.index && p.Leader >= 0 {
			return p.Leader, nil
		}
	}
	return 0, kerr.LeaderNotAvailable
}

// offsetRange is the offsets from start up to, but not including, end.
type offsetRange struct{ start, end record.Offset }

// offsetRanges returns each log's start and high watermark. It asks for many partitions at once, so that the ends are
// close in time. The ranges of a deleted topic are empty.
func (s *source) offsetRanges(ctx context.Context, partitions []partitionRef) (map[partitionRef]offsetRange, error) {
	ends, err := s.offsets(ctx, partitions, admin.Latest)
	if err != nil {
		return nil, err
	}
	starts, err := s.offsets(ctx, partitions, admin.Earliest)
	ranges := make(map[partitionRef]offsetRange, len(partitions))
	for at, start := range starts {
		ranges[at] = offsetRange{start, max(start, ends[at])}
	}
	return ranges, err
}

func (s *source) offsets(ctx context.Context, partitions []partitionRef, timestamp int64) (map[partitionRef]record.Offset, error) {
	found := make(map[partitionRef]record.Offset, len(partitions))
	for some := range slices.Chunk(partitions, maxListedPartitions) {
		if err := s.retry(ctx, func(ctx context.Context) error { return s.listOffsets(ctx, some, timestamp, found) }); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// listOffsets adds to found the partitions that it lacks, and fails if any is still missing afterwards.
func (s *source) listOffsets(ctx context.Context, partitions []partitionRef, timestamp int64, found map[partitionRef]record.Offset) error {
	wanted := slices.DeleteFunc(slices.Clone(partitions), func(at partitionRef) bool {
		_, known := found[at]
		return known || s.isDeleted(at.topic)
	})
	query := admin.OffsetQuery{Timestamp: timestamp}
	if timestamp == admin.Earliest {
		query.Tags.Set(protocol.LostStartTag, nil)
	} else {
		// If a leader has lost a transaction's marker, a restore would abort that transaction in this partition, and show it in the others.
		query.Tags.Set(protocol.NoLostMarkerTag, nil)
	}
	asked := make([]admin.Partition, len(wanted))
	for i, at := range wanted {
		asked[i] = at.target()
	}
	listed, unanswered := admin.ListOffsets(ctx, admin.Client{Client: s.Client}, ids.NoNode, asked, query)
	failures := map[partitionRef]error{}
	for _, at := range wanted {
		switch answer, answered := listed[at.target().TopicPartition]; {
		case !answered:
			failures[at] = cmp.Or(unanswered, error(kerr.LeaderNotAvailable))
		case answer.Err != nil:
			failures[at] = answer.Err
		case timestamp == admin.Latest && answer.LeaderEpoch < at.partition().LeaderEpoch:
			// A deposed leader's end lacks what has been committed since, which may be a part of a transaction.
			failures[at] = kerr.UnknownLeaderEpoch
		default:
			found[at] = record.Offset(answer.Offset)
			s.noteLostStart(at, answer.Tags)
		}
	}
	for _, at := range wanted {
		if failures[at] == nil || s.isDeleted(at.topic) {
			continue
		}
		// The client's error does not say whether the topic was deleted, but a Metadata request for its id does.
		_, err := s.leader(ctx, at, true)
		if !errors.Is(err, errDeleted) {
			return fmt.Errorf("cannot find the offsets of %s: %w", at, cmp.Or(err, failures[at]))
		}
	}
	return nil
}
