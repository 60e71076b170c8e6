package backup

import (
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

var errChecksum = errors.New("it fails its checksum")

// errDamaged says that an object was read, and is not what a backup has written.
var errDamaged = errors.New("is damaged")

func damaged(name string, cause error) error {
	return fmt.Errorf("%s %w: %s: put back a good copy of it, or delete it and run kserve backup again while the cluster runs",
		name, errDamaged, cause.Error())
}

// check refuses a manifest that no backup would write. A checksum is not a signature, so a manifest is untrusted input
// until it has passed.
func (m *manifest) check() error {
	if err := metadata.Empty().Edit().ApplyPortable(m.Metadata); err != nil {
		return fmt.Errorf("its metadata cannot be read: %w", err)
	}
	if m.NextProducerID < 0 || m.NextProducerID > maxProducerID {
		return fmt.Errorf("%d cannot be the next producer id", m.NextProducerID)
	}
	seen := metadata.Empty().Edit()
	for _, t := range m.Topics {
		if t == nil {
			return errors.New("a topic is null")
		}
		if err := metadata.CheckTopicName(t.Name); err != nil {
			return err
		}
		switch id := metadata.UUID(t.ID); {
		case seen.TopicLike(t.Name) != nil || seen.Topic(id) != nil:
			return fmt.Errorf("topic %s shares its name or its id with another", t.Name)
		case id == metadata.UUID{} || len(t.Partitions) == 0 || t.ReplicationFactor < 1:
			return fmt.Errorf("topic %s has no id, no partition or no replica", t.Name)
		}
		if err := seen.Apply(&metadata.TopicSet{ID: metadata.UUID(t.ID), Name: t.Name}); err != nil {
			return err
		}
	}
	byID, runs := m.topicsByID(), regexp.MustCompile(`^(`+runPattern+`)?$`)
	for _, at := range partitionsOf(m.Topics...) {
		if err := at.check(byID, runs); err != nil {
			return fmt.Errorf("partition %s %w", at, err)
		}
	}
	return nil
}

func (p partitionRef) check(topics map[topicID]*topic, runs *regexp.Regexp) error {
	part := p.partition()
	switch {
	case part.Start < 0 || part.LeaderEpoch < 0 || part.LeaderEpoch == math.MaxInt32:
		return errors.New("has an impossible start or leader epoch")
	case p.topic.holdsOffsets() && len(part.Chunks) > 0, p.topic.Name != metadata.OffsetsTopic && len(part.Commits) > 0:
		return errors.New("mixes records and committed offsets")
	case p.topic.Name != metadata.ShareStateTopic && len(part.Shares) > 0:
		return errors.New("has share state that belongs in another topic")
	}
	for i, c := range part.Chunks {
		overlaps := i > 0 && c.Base < part.Chunks[i-1].Next
		if c.Size <= 0 || c.Size > maxChunkBytes || c.Base < 0 || c.Next <= max(c.Base, part.Start) || overlaps {
			return fmt.Errorf("has a chunk of %d bytes from offset %d to %d, which does not fit", c.Size, c.Base, c.Next)
		}
		if !runs.MatchString(string(c.Run)) {
			return fmt.Errorf("has a chunk of %.40q, which is no run", c.Run)
		}
	}
	for _, c := range part.Commits {
		if !c.fits(topics) {
			return fmt.Errorf("has an offset of group %.100q for which there is no partition", c.Group)
		}
	}
	for _, s := range part.Shares {
		if !s.fits(topics) || !s.stored().Valid() {
			return fmt.Errorf("has a state of share group %.100q that is impossible, or for which there is no partition", s.Group)
		}
	}
	return nil
}

// fits reports whether the commit is for one of the topics' partitions, and can be written as a record.
func (c commit) fits(topics map[topicID]*topic) bool {
	return topics[c.Topic].has(c.Partition) && len(c.Group) <= math.MaxInt16
}
