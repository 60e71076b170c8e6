package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
)

// The timestamps by which ListOffsets means a partition's two ends.
const latest, earliest = -1, -2

// OffsetReset moves the offsets of a group that has no members.
type OffsetReset struct {
	Name string `json:"name"`
	// To is "earliest", "latest", "offset" or "time". The last two take the field of that name.
	To string `json:"to"`
	// Offset is brought within each partition's bounds.
	Offset *int64 `json:"offset,omitempty"`
	// Time means the first record at or after it, or else the latest offset.
	Time *time.Time `json:"time,omitempty"`
	// Topic means all its partitions, or those in Partitions. Without it, all partitions of the group's topics are moved.
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
}

// ResetOutcome is what an [OffsetReset] has done.
type ResetOutcome struct {
	// Partitions counts those whose offset was set, and Lag is the group's in them now.
	Partitions int   `json:"partitions"`
	Lag        int64 `json:"lag"`
}

func (r OffsetReset) check() error {
	var wrong string
	switch {
	case r.Name == "":
		wrong = `the group is not named: send a body such as {"name":"billing","to":"earliest"}`
	case !slices.Contains([]string{"earliest", "latest", "offset", "time"}, r.To):
		wrong = fmt.Sprintf(`"to" must be earliest, latest, offset or time, not %.40q`, r.To)
	case (r.To == "offset") != (r.Offset != nil):
		wrong = `"offset" goes with "to":"offset": send both or neither`
	case (r.To == "time") != (r.Time != nil):
		wrong = `"time" goes with "to":"time": send both or neither`
	case r.Offset != nil && *r.Offset < 0:
		wrong = fmt.Sprintf("the offset must be 0 or more, not %d", *r.Offset)
	case r.Time != nil && r.Time.UnixMilli() < 0:
		wrong = "the time must not be before 1970"
	case r.Partitions != nil && r.Topic == "":
		wrong = "partitions are given without their topic: name the topic too"
	case r.Partitions != nil && len(r.Partitions) == 0:
		wrong = `"partitions" is empty: name some, or leave it out to mean all`
	default:
		return nil
	}
	return apierr.Errorf(apierr.ErrInvalid, "%s", wrong)
}

// groupOffsets is what a reset needs to know of a group.
type groupOffsets struct {
	Members int
	Topics  []string
}

var footprintQuery = query[string, *groupOffsets]{name: "group-topics", answer: footprintOf}

func footprintOf(_ context.Context, n *Node, name string) (*groupOffsets, error) {
	g, err := n.glance(name)
	if g == nil {
		return nil, err
	}
	f := &groupOffsets{Members: g.MemberCount}
	for _, t := range g.Topics {
		f.Topics = append(f.Topics, t.Name)
	}
	return f, nil
}

// scope returns the partitions that a reset is about, given the group's topics.
func (r OffsetReset) scope(image *metadata.Image, topics []string) (scope []*metadata.Partition, _ error) {
	if r.Topic != "" {
		topics = []string{r.Topic}
	}
	if len(topics) == 0 {
		return nil, apierr.Errorf(apierr.ErrConflict, "group %.250q has no offsets, so its topics are not known: name a topic", r.Name)
	}
	for _, name := range topics {
		t, err := findTopic(image, name)
		if err != nil {
			return nil, err
		}
		if len(r.Partitions) == 0 {
			scope = slices.AppendSeq(scope, t.Partitions())
		}
		for _, index := range slices.Compact(slices.Sorted(slices.Values(r.Partitions))) {
			if index < 0 || index >= t.Len() {
				return nil, apierr.Errorf(apierr.ErrNotFound, "topic %s has no partition %d: its last is %d", t.Name, index, t.Len()-1)
			}
			scope = append(scope, t.Partition(index))
		}
	}
	return scope, nil
}

// ResetGroup sets a group's offsets, all or none.
func (c *Cluster) ResetGroup(ctx context.Context, r OffsetReset) (none ResetOutcome, _ error) {
	if err := r.check(); err != nil {
		return none, err
	}
	f, at, err := askCoordinator(ctx, c, r.Name, footprintQuery, r.Name)
	if err != nil {
		return none, err
	} else if f.Members > 0 {
		return none, activeGroup(r.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	image := c.Metadata()
	scope, err := r.scope(image, f.Topics)
	if err != nil {
		return none, err
	}
	ends, err := c.listOffsets(ctx, image, scope, latest)
	targets := maps.Clone(ends)
	switch {
	case err != nil || r.To == "latest":
	case r.To == "time":
		targets, err = c.listOffsets(ctx, image, scope, r.Time.UnixMilli())
	default:
		targets, err = c.listOffsets(ctx, image, scope, earliest)
	}
	if err != nil {
		return none, err
	}
	outcome := ResetOutcome{Partitions: len(scope)}
	for id, target := range targets {
		if r.Offset != nil {
			target = max(target, min(*r.Offset, ends[id]))
		} else if target < 0 { // no record is that late
			target = ends[id]
		}
		targets[id] = target
		outcome.Lag += max(ends[id]-target, 0)
	}
	return outcome, c.commit(ctx, at, r.Name, image, targets)
}

func activeGroup(name string) error {
	return apierr.Errorf(apierr.ErrConflict, "group %.250q has members, which would overwrite the new offsets: stop its consumers, and try again once it is empty", name)
}

// offsets has one for each of some partitions.
type offsets map[metadata.PartitionID]int64

// listOffsets asks the leaders of some partitions, which come topic by topic. It fails unless all answer.
func (c *Cluster) listOffsets(ctx context.Context, image *metadata.Image, partitions []*metadata.Partition, timestamp int64) (offsets, error) {
	requests := map[ids.Node]*kmsg.ListOffsetsRequest{}
	for _, p := range partitions {
		t := image.Topic(p.ID.Topic)
		if p.Leader == ids.NoNode {
			return nil, unavailable("%s has no leader, so no offset was moved: bring its replicas back", t.Describe(p.ID.Index))
		} else if requests[p.Leader] == nil {
			requests[p.Leader] = kmsg.NewPtrListOffsetsRequest()
		}
		req, asked := requests[p.Leader], kmsg.NewListOffsetsRequestTopicPartition()
		if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != t.Name {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: t.Name})
		}
		asked.Partition, asked.Timestamp = p.ID.Index, timestamp
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, asked)
	}
	found := offsets{}
	for leader, req := range requests {
		resp, err := c.Ask(ctx, leader, req)
		if err != nil {
			return nil, unavailable("a leader has not answered, so no offset was moved: %v: try again in a moment", err)
		}
		for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if err := verdict(p.ErrorCode, nil); err != nil {
					return nil, fmt.Errorf("no offset was moved, because of %s-%d: %w", t.Topic, p.Partition, err)
				}
				found[metadata.PartitionID{Topic: image.TopicNamed(t.Topic).ID, Index: p.Partition}] = p.Offset
			}
		}
	}
	return found, nil
}

// commit stores offsets from outside the group, which its coordinator allows only while it is empty.
func (c *Cluster) commit(ctx context.Context, at ids.Node, name string, image *metadata.Image, targets offsets) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = name
	for _, a := range byTopic(image, slices.Collect(maps.Keys(targets))) {
		id := image.TopicNamed(a.Topic).ID
		t := kmsg.OffsetCommitRequestTopic{Topic: a.Topic, TopicID: id}
		for _, index := range a.Partitions {
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset = index, targets[metadata.PartitionID{Topic: id, Index: index}]
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := c.Ask(ctx, at, req)
	if err != nil {
		return fmt.Errorf("broker %d has not answered, so the offsets may or may not have been moved: %w", at, err)
	}
	for _, t := range resp.(*kmsg.OffsetCommitResponse).Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == kerr.UnknownMemberID.Code { // one has joined meanwhile
				return activeGroup(name)
			} else if err := verdict(p.ErrorCode, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
