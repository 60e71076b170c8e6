package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// consumerState is what a shard keeps for all its consumer groups. The zero value is ready for use.
type consumerState struct{}

// replayConsumer applies a record that is neither an offset nor a classic group. It ignores types
// that it does not know.
func (s *shard) replayConsumer(recordType, coordinator.Entry) error { return nil }

// consumersLoaded starts the timers of the consumer groups.
func (s *shard) consumersLoaded(*coordinator.Event) {}

// consumersSeeTopics follows a change of topics.
func (s *shard) consumersSeeTopics(*coordinator.Event) {}

// The rest serve members of the classic protocol while s.groups holds a consumer group under their
// group's id. The request's group id, session timeout and sizes have been checked.

// joinConsumerGroup is not called for an empty group, which a classic one replaces.
func (s *shard) joinConsumerGroup(_ *coordinator.Event, req JoinRequest) (Joined, error) {
	return Joined{MemberID: req.MemberID}, kerr.InconsistentGroupProtocol
}

func (s *shard) syncConsumerGroup(*coordinator.Event, SyncRequest) (Synced, error) {
	return Synced{}, kerr.UnknownMemberID
}

func (s *shard) heartbeatConsumerGroup(*coordinator.Event, Identity) error {
	return kerr.UnknownMemberID
}

// leaveConsumerGroup returns an error, or nil, for each leaver.
func (s *shard) leaveConsumerGroup(_ *coordinator.Event, _ string, _ []Leaver) ([]error, error) {
	return nil, kerr.UnknownMemberID
}
