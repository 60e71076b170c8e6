package handlers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// offsetFetch serves OffsetFetch 1-10. What a request names twice is answered once, so that a small
// request cannot ask for a huge response.
//
//	2: null topics mean all, and an error for the whole group
//	5: leader epochs
//	7: require stable (KIP-447)
//	8: several groups at once
//	9: members of the consumer protocol say who they are
//	10: topic ids instead of names
func (b *Broker) offsetFetch(ctx context.Context, c *protocol.Call, req *kmsg.OffsetFetchRequest) protocol.Reply {
	c.Release()
	var fetches []group.FetchRequest
	asked := distinctBy(askedGroups(req), func(g kmsg.OffsetFetchRequestGroup) string { return g.Group })
	for _, g := range asked {
		fetches = append(fetches, group.FetchRequest{
			Group: g.Group, MemberID: g.MemberID, MemberEpoch: g.MemberEpoch, Targets: distinctTargets(g.Topics),
			All: g.Topics == nil && req.Version >= 2, ByID: req.Version >= 10, RequireStable: req.RequireStable,
		})
	}

	resp, rights := kmsg.NewPtrOffsetFetchResponse(), b.rightsOf(c)
	outcomes := forPermitted(fetches,
		func(f group.FetchRequest) error {
			return cmp.Or(authorizeGroup(rights, kmsg.ACLOperationDescribe, f.Group), b.checkZooKeeperOffsets(req.Version))
		},
		func(fetches []group.FetchRequest) []group.Outcome[[]group.Offset] {
			return b.Groups.Fetch(ctx, fetches)
		})
	for i, outcome := range outcomes {
		offsets := hideUnauthorizedOffsets(rights, fetches[i], outcome.Value)
		if outcome.Err != nil && req.Version < 2 { // An empty answer would mean that nothing is committed.
			for _, target := range fetches[i].Targets {
				offsets = append(offsets, group.Offset{Target: target, Position: group.NoPosition(), Err: outcome.Err})
			}
		}
		answer := kmsg.OffsetFetchResponseGroup{Group: fetches[i].Group, ErrorCode: errcode.Of(outcome.Err)}
		if fetches[i].All {
			answer.Topics = fetchedTopics(topicsOfOffsets(offsets), offsets)
		} else if outcome.Err == nil || req.Version < 2 {
			answer.Topics = fetchedTopics(asked[i].Topics, offsets)
		}
		if outcome.Err == nil && protocol.HasTag(asked[i].UnknownTags, protocol.FormerTopicsTag) {
			names := slices.DeleteFunc(b.Groups.FormerTopics(answer.Group), func(name string) bool { return !seesTopic(rights, name) })
			answer.UnknownTags.Set(protocol.FormerTopicsTag, []byte(strings.Join(names, " ")))
		}
		resp.Groups = append(resp.Groups, answer)
	}
	if req.Version < 8 {
		resp.ErrorCode = resp.Groups[0].ErrorCode
		for _, t := range resp.Groups[0].Topics {
			answer := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
			}
			resp.Topics = append(resp.Topics, answer)
		}
	}
	return protocol.Reply{Body: resp}
}

// hideUnauthorizedOffsets leaves out the topics that the caller may not describe, or refuses them if it has
// named them.
func hideUnauthorizedOffsets(rights acl.Rights, asked group.FetchRequest, offsets []group.Offset) []group.Offset {
	if asked.All {
		return slices.DeleteFunc(offsets, func(o group.Offset) bool { return !seesTopic(rights, o.Topic) })
	}
	for i, o := range offsets {
		if errors.Is(o.Err, kerr.UnknownTopicID) {
			continue
		}
		if err := authorizeTopic(rights, kmsg.ACLOperationDescribe, o.Topic); err != nil {
			offsets[i] = group.Offset{Target: asked.Targets[i], Position: group.NoPosition(), Err: err}
		}
	}
	return offsets
}

// askedGroups returns a request of any version in the form of the latest.
func askedGroups(req *kmsg.OffsetFetchRequest) []kmsg.OffsetFetchRequestGroup {
	if req.Version >= 8 {
		return req.Groups
	}
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	return []kmsg.OffsetFetchRequestGroup{g}
}

// distinctTargets lists each partition once, and removes the repetitions from the topics.
func distinctTargets(topics []kmsg.OffsetFetchRequestGroupTopic) (targets []group.Target) {
	seen := map[group.Target]bool{}
	for i, t := range topics {
		topics[i].Partitions = t.Partitions[:0]
		for _, index := range t.Partitions {
			if target := offsetTarget(t.Topic, t.TopicID, index); !seen[target] {
				seen[target], targets = true, append(targets, target)
				topics[i].Partitions = append(topics[i].Partitions, index)
			}
		}
	}
	return targets
}

// topicsOfOffsets returns what a request for just these offsets would name.
func topicsOfOffsets(offsets []group.Offset) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		t := &topics[len(topics)-1]
		t.Partitions = append(t.Partitions, o.Index)
	}
	return topics
}

// fetchedTopics answers each entry of a request, given one offset for each of its partitions.
func fetchedTopics(asked []kmsg.OffsetFetchRequestGroupTopic, offsets []group.Offset) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for _, t := range asked {
		answers := make([]kmsg.OffsetFetchResponseGroupTopicPartition, len(t.Partitions))
		for i := range answers {
			o := &offsets[i]
			answers[i] = kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: o.Index, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: &o.Metadata, ErrorCode: errcode.Of(o.Err),
			}
		}
		offsets = offsets[len(answers):]
		topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}
	return topics
}
