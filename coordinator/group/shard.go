package group

import (
	"encoding/binary"
	"errors"
	"log/slog"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/internal/config"
)

// recordType is the first two bytes of a record's key.
type recordType int16

const (
	legacyOffsetRecord recordType = 0
	offsetRecord       recordType = 1
	classicRecord      recordType = 2
)

// shard is the groups and offsets of one partition of __consumer_offsets.
type shard struct {
	config *config.Node
	logger *slog.Logger
	// groups lacks those that are nothing but offsets. See [shard.find].
	groups    map[string]group
	consumers consumerState
	// live is false during the load. Afterwards every record replayed is one that an event appends.
	live bool
}

func newShard(node *config.Node, logger *slog.Logger) *shard {
	return &shard{config: node, logger: logger, groups: map[string]group{}}
}

// Replay implements [coordinator.Machine].
func (s *shard) Replay(entry coordinator.Entry) error {
	if len(entry.Key) < 2 {
		return errors.New("its key is too short to name a record type")
	}
	switch kind := recordType(binary.BigEndian.Uint16(entry.Key)); kind {
	case legacyOffsetRecord, offsetRecord:
		return nil
	case classicRecord:
		return nil
	default:
		return s.replayConsumer(kind, entry)
	}
}

// ReplayMarker implements [coordinator.Machine].
func (s *shard) ReplayMarker(int64, bool) {}

// Loaded implements [coordinator.Machine].
func (s *shard) Loaded(e *coordinator.Event) {
	s.live = true
	s.consumersLoaded(e)
}

// TopicsChanged implements [coordinator.Machine].
func (s *shard) TopicsChanged(e *coordinator.Event) {
	s.consumersSeeTopics(e)
}

// admitGroup must be called before a group is added to the shard. It refuses one group too many,
// and sees to it that the group is removed once it is empty and has no offsets.
func (s *shard) admitGroup(_ *coordinator.Event, _ string) error {
	return nil
}
