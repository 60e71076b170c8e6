package group

import (
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxGroups bounds a shard's groups with members, and separately its groups with offsets. With the usual
	// 50 shards that makes a million. A further group gets POLICY_VIOLATION.
	maxGroups = 20_000
	// maxString is the longest string that a record's key, or an older version of an API, can hold.
	maxString = math.MaxInt16
)

// shard is the groups and offsets of one partition of __consumer_offsets.
type shard struct {
	config     *config.Node
	logger     *slog.Logger
	authorizer TopicAuthorizer
	persister  share.Persister
	replayers  map[recordType]replayer

	// groups lacks the groups that are nothing but offsets. See [shard.find].
	groups  map[string]group
	offsets offsetStore
	// topicsVersion rises when topics change, and is never 0 once the shard has loaded. A modern group compares it
	// at each heartbeat, before which no member could learn of the change.
	topicsVersion uint64
	// memberMetadataBytes is the size of the metadata records of all members of modern groups, and of the topologies.
	memberMetadataBytes int
	// reportedBytes is what counts against maxReportedBytes.
	reportedBytes int
	// live is false during the load. Afterwards every record that is replayed is one that an event has just appended.
	live bool
	// expiryTimer is set while the shard holds anything, and purgeRetry while [shard.purgeDeletedTopics] is to be tried again.
	expiryTimer, purgeRetry *coordinator.Timer
}

func newShard(opts Options, replayers map[recordType]replayer) *shard {
	return &shard{
		config: opts.Config, logger: opts.Logger, authorizer: opts.Authorizer, persister: opts.Persister, replayers: replayers,
		groups: map[string]group{}, offsets: newOffsetStore(),
	}
}

// keepEmptyGroup keeps a group that was nothing but offsets until it is deleted or expires, so that
// deleting its last offset and then the group succeeds.
func (s *shard) keepEmptyGroup(id string) {
	if s.groups[id] == nil {
		s.groups[id] = newClassicGroup(s, id)
	}
}

// ReplayMarker implements [coordinator.Machine].
func (s *shard) ReplayMarker(producerID int64, commit bool) {
	s.offsets.endTransaction(producerID, commit)
}

// Loaded implements [coordinator.Machine].
func (s *shard) Loaded(e *coordinator.Event) {
	s.live, s.offsets.emptied = true, s.keepEmptyGroup
	for _, g := range s.groups {
		g.resume(e)
	}
	s.TopicsChanged(e)
	s.scheduleExpiry(e)
}

// TopicsChanged implements [coordinator.Machine].
func (s *shard) TopicsChanged(e *coordinator.Event) {
	s.purgeDeletedTopics(e)
	s.topicsVersion++
}

// find returns a group, or nil. For a group that is nothing but offsets, it returns an empty classic group that it does not
// add to the shard.
func (s *shard) find(id string) group {
	if g := s.groups[id]; g != nil {
		return g
	}
	if s.offsets.groups[id] != nil {
		return &classicGroup{shard: s, id: id, state: classicEmpty}
	}
	return nil
}

// ids lists every group that [shard.find] finds, in order.
func (s *shard) ids() []string {
	withOffsets := slices.Collect(maps.Keys(s.offsets.groups))
	return sortedNames(slices.AppendSeq(withOffsets, maps.Keys(s.groups)))
}

// admitGroup must be called before a group is added to the shard. It refuses one group too many,
// and makes sure that the group is removed once it is empty and has no offsets.
func (s *shard) admitGroup(e *coordinator.Event, id string) error {
	switch {
	case s.groups[id] != nil || s.offsets.groups[id] != nil:
	case len(id) > maxString:
		return errcode.New(kerr.InvalidGroupID, "A group id may have at most %d bytes.", maxString)
	case s.lacksMemoryFor(config.NewState):
		return errShortOfMemory
	case max(len(s.groups), len(s.offsets.groups)) >= maxGroups:
		return errcode.New(kerr.PolicyViolation, "Partition %d of %s already holds %d groups. Delete those that are not in use.",
			e.Shard, metadata.OffsetsTopic, maxGroups)
	}
	s.startExpiryTimer(e)
	return nil
}
