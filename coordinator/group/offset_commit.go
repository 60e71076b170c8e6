package group

import (
	"context"
	"errors"
	"math"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
)

// maxCommitBytes bounds the records built for one commit, each of which repeats the group's id. A
// commit above it, or above the topic's max.message.bytes, gets INVALID_COMMIT_OFFSET_SIZE.
const maxCommitBytes = 16 << 20

// Target is a partition as a request names it: by its topic's name or, in later versions, its id.
type Target struct {
	Partition
	TopicID metadata.UUID
}

// resolve fills in whichever of the topic's name and id is missing.
func (t *Target) resolve(image *metadata.Image, byID bool) error {
	var topic *metadata.Topic
	if byID {
		topic = image.Topic(t.TopicID)
	} else {
		topic = image.TopicNamed(t.Topic)
	}
	if topic == nil && byID {
		return kerr.UnknownTopicID
	}
	if topic != nil {
		t.Topic, t.TopicID = topic.Name, topic.ID
	}
	if topic == nil || topic.Partition(t.Index) == nil {
		return kerr.UnknownTopicOrPartition
	}
	return nil
}

// Offset is a group's position in a partition, or why it cannot be stored or read.
type Offset struct {
	Target
	Position
	Err error
}

// CommitRequest stores offsets.
type CommitRequest struct {
	Committer
	// Transaction is used only if the committer is transactional.
	Transaction replica.Transaction
	// RetentionMillis replaces offsets.retention.minutes, unless it is -1.
	RetentionMillis int64
	// ByID says that topics are named by their ids.
	ByID    bool
	Offsets []Offset
}

// Commit stores the request's offsets in one batch, and sets the Err of each offset that it does not store.
// It skips offsets that have an Err already. A member of a group that does not exist gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) Commit(ctx context.Context, req CommitRequest) {
	image, known := c.Replicas.Image(), make([]*Offset, 0, len(req.Offsets))
	for i := range req.Offsets {
		o := &req.Offsets[i]
		if o.Err == nil {
			o.Err = o.resolve(image, req.ByID)
		}
		if o.Err == nil {
			known = append(known, o)
		}
	}
	if len(known) == 0 {
		return
	}
	if err := c.commit(ctx, req, known); err != nil {
		for _, o := range known {
			o.Err = err
		}
	}
}

func (c *Coordinator) commit(ctx context.Context, req CommitRequest, offsets []*Offset) (err error) {
	var guard replica.VerificationGuard
	if req.Transactional {
		if req.Group == "" {
			return kerr.InvalidGroupID
		}
		guard, err = c.Admit(ctx, c.ShardOf(req.Group), req.Transaction)
		if err != nil {
			return err
		}
	}
	_, err = run(ctx, c, req.Group, func(s *shard, e *coordinator.Event) (none struct{}, _ error) {
		records, err := s.commitRecords(e, req, offsets)
		switch {
		case err != nil:
			return none, err
		case req.Transactional:
			return none, e.AppendInTransaction(guard, records...)
		}
		return none, e.Append(records...)
	})
	if errors.Is(err, kerr.MessageTooLarge) {
		return kerr.InvalidCommitOffsetSize
	}
	return err
}

// commitRecords returns the records of a commit that the group admits.
func (s *shard) commitRecords(e *coordinator.Event, req CommitRequest, offsets []*Offset) ([]coordinator.Record, error) {
	check, err := s.validateCommit(e, req.Committer)
	if err != nil {
		return nil, err
	}
	if s.lacksMemoryFor(config.MoreState) && s.commitGrows(req.Group, offsets) {
		return nil, errShortOfMemory
	}
	stored := storedOffset{committed: e.Now.UnixMilli()}
	if req.RetentionMillis != -1 {
		stored.expires = stored.committed + min(max(req.RetentionMillis, 0), math.MaxInt64-stored.committed)
	}
	records, size := make([]coordinator.Record, 0, len(offsets)), 0
	for _, o := range offsets {
		if !metadataFits(o.Metadata, s.config.Groups.OffsetMetadataMaxBytes) {
			o.Err = kerr.OffsetMetadataTooLarge
			continue
		}
		if check != nil {
			if err := check(metadata.PartitionID{Topic: o.TopicID, Index: o.Index}); err != nil {
				return nil, err
			}
		}
		stored.Position, stored.topicID = o.Position, o.TopicID
		r := coordinator.Record{Key: offsetKey{req.Group, o.Partition}.encode(), Value: stored.encode()}
		size += len(r.Key) + len(r.Value)
		if size > maxCommitBytes {
			return nil, kerr.MessageTooLarge
		}
		records = append(records, r)
	}
	return records, nil
}

// metadataFits measures as Java does, in UTF-16 units, though the setting's name speaks of bytes.
func metadataFits(text string, limit int) bool {
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units <= limit && len(text) <= maxString
}

func (s *shard) validateCommit(e *coordinator.Event, by Committer) (partitionCheck, error) {
	switch g := s.groups[by.Group]; {
	case g != nil:
		return g.validateCommit(e, by)
	case by.Generation < 0:
		return nil, s.admitGroup(e, by.Group)
	case s.offsets.groups[by.Group] != nil:
		return s.find(by.Group).validateCommit(e, by)
	}
	return nil, kerr.GroupIDNotFound
}
