package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/lag"
)

// This file has what differs between the types of group. Each type has an API of its own that describes it.

// Group describes a group of any type, without its offsets.
func (s *Session) Group(ctx context.Context, name string) (GroupDescription, error) {
	type describer = func(context.Context, string, *GroupDescription) error
	for _, describe := range []describer{s.classicGroup, s.consumerGroup, s.shareGroup, s.streamsGroup} {
		d := GroupDescription{Members: []Member{}}
		if err := describe(ctx, name, &d); !errors.Is(err, errOtherType) {
			return d, err
		}
	}
	return GroupDescription{Members: []Member{}}, cmp.Or(ctx.Err(), error(notFoundError{"group", name}))
}

var errOtherType = errors.New("the group is missing, or of another type")

// modernOutcome reads the answer of an API that is asked after DescribeGroups. The coordinator has just answered, so a
// failure of the whole request means that it does not know the type.
func modernOutcome(name string, answered bool, err error) error {
	if !answered || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnsupportedVersion) {
		return errOtherType
	}
	return Refused("describe group", name, err, "")
}

func (s *Session) classicGroup(ctx context.Context, name string, d *GroupDescription) error {
	described, err := s.Kadm.DescribeGroups(ctx, name)
	g := described[name]
	err = cmp.Or(err, g.Err)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound), err == nil && g.State == "Dead":
		return errOtherType
	case err != nil:
		return Refused("describe group", name, err, g.ErrMessage)
	}
	d.GroupSummary, d.Assignor = GroupSummary{name, "classic", g.State, g.Coordinator.NodeID}, g.Protocol
	for _, m := range g.Members {
		if subscription, ok := m.Join.AsConsumer(); ok {
			d.subscribed = append(d.subscribed, subscription.Topics...)
		}
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				assigned.Add(t.Topic, t.Partitions...)
			}
		}
		d.Members = append(d.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, flatten(assigned)})
	}
	return nil
}

func (s *Session) consumerGroup(ctx context.Context, name string, d *GroupDescription) error {
	described, _ := s.Kadm.DescribeConsumerGroups(ctx, name)
	g, answered := described[name]
	d.GroupSummary, d.Assignor = GroupSummary{name, "consumer", g.State, g.Coordinator.NodeID}, g.AssignorName
	for _, m := range g.Members {
		// The target assignment shows what a pattern has matched.
		d.subscribed = append(d.subscribed, m.SubscribedTopics...)
		d.subscribed = append(d.subscribed, m.TargetAssignment.Topics()...)
		d.Members = append(d.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, flatten(m.Assignment)})
	}
	return modernOutcome(name, answered, g.Err)
}

func (s *Session) shareGroup(ctx context.Context, name string, d *GroupDescription) error {
	described, _ := s.Kadm.DescribeShareGroups(ctx, name)
	g, answered := described[name]
	d.GroupSummary, d.Assignor = GroupSummary{name, admin.ShareGroup, g.GroupState, g.Coordinator.NodeID}, g.Assignor
	for _, m := range g.Members {
		d.subscribed = append(d.subscribed, m.SubscribedTopicNames...)
		d.Members = append(d.Members, Member{m.MemberID, nil, m.ClientID, m.ClientHost, flatten(m.Assignment)})
	}
	return modernOutcome(name, answered, g.Err)
}

// groupProgress is how far a group has come.
type groupProgress struct {
	// offsets are the committed offsets, or a share group's start offsets.
	offsets admin.Offsets
	// topics are those that the coordinator knows the group to read, with or without an offset.
	topics []string
	// shareLags is a share group's lag as its coordinator counts it, and unknown has the partitions that it could not tell.
	shareLags map[admin.TopicPartition]int64
	unknown   map[admin.TopicPartition]bool
}

func (s *Session) progress(ctx context.Context, g GroupSummary) (p groupProgress, err error) {
	if g.Type == admin.ShareGroup {
		return s.shareProgress(ctx, g.Name)
	}
	p.offsets, err = s.Committed(ctx, g.Name)
	if err != nil {
		return p, err
	}
	p.topics, err = s.formerTopics(ctx, g.Name)
	p.topics = append(p.topics, topicsOf(maps.Keys(p.offsets))...)
	return p, err
}

func (s *Session) shareProgress(ctx context.Context, name string) (groupProgress, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	p := groupProgress{offsets: admin.Offsets{}, shareLags: map[admin.TopicPartition]int64{}, unknown: map[admin.TopicPartition]bool{}}
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: name}}}
	resp, err := req.RequestWith(ctx, s.Client)
	if err != nil {
		return p, Refused("read the offsets of group", name, err, "")
	}
	for _, g := range resp.Groups {
		if g.ErrorCode != 0 {
			return p, Refused("read the offsets of group", name, kerr.ErrorForCode(g.ErrorCode), OrZero(g.ErrorMessage))
		}
		for _, t := range g.Topics {
			p.topics = append(p.topics, t.Topic)
			for _, o := range t.Partitions {
				switch id := (admin.TopicPartition{Topic: t.Topic, Partition: o.Partition}); {
				case o.ErrorCode != 0:
					p.unknown[id] = true
				case o.StartOffset >= 0:
					p.offsets[id], p.shareLags[id] = o.StartOffset, o.Lag
				}
			}
		}
	}
	return p, nil
}

// position returns where the group stands in a log, which is nil if its leader has not answered.
func (p groupProgress) position(id admin.TopicPartition, log *lag.Log) lag.Position {
	switch told, isShare := p.shareLags[id]; {
	case p.unknown[id]:
		return lag.Unknown(log)
	case isShare && log != nil && told >= 0:
		return lag.InShared(log, p.offsets[id], max(log.HighWatermark-p.offsets[id]-told, 0))
	case isShare:
		return lag.InShared(log, p.offsets[id], 0)
	}
	return lag.In(log, p.offsets.Find(id))
}
