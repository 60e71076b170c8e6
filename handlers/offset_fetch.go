package handlers

import (
	"context"
	"errors"
	"slices"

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
	for _, g := range distinctBy(askedGroups(req), func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		fetch := group.FetchRequest{
			Identity: group.Identity{Group: g.Group, MemberID: deref(g.MemberID), Generation: g.MemberEpoch},
			All:      g.Topics == nil && req.Version >= 2, ByID: req.Version >= 10, RequireStable: req.RequireStable,
		}
		for _, t := range g.Topics {
			for _, index := range t.Partitions {
				fetch.Targets = append(fetch.Targets, offsetTarget(t.Topic, t.TopicID, index))
			}
		}
		fetch.Targets = distinct(fetch.Targets)
		fetches = append(fetches, fetch)
	}

	resp, rights := kmsg.NewPtrOffsetFetchResponse(), b.rightsOf(c)
	outcomes := forPermitted(fetches,
		func(f group.FetchRequest) error { return onGroup(rights, kmsg.ACLOperationDescribe, f.Group) },
		func(fetches []group.FetchRequest) []group.Outcome[[]group.Offset] {
			return b.Groups.Fetch(ctx, fetches)
		})
	for i, outcome := range outcomes {
		offsets := concealOffsets(rights, fetches[i], outcome.Value)
		if outcome.Err != nil && req.Version < 2 { // or the client would conclude that nothing is committed
			for _, target := range fetches[i].Targets {
				offsets = append(offsets, group.Offset{Target: target, Position: group.NoPosition(), Err: outcome.Err})
			}
		}
		resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: fetches[i].Group, ErrorCode: errcode.Of(outcome.Err), Topics: fetchedTopics(offsets)})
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

// concealOffsets leaves out the topics that the caller may not describe, or refuses them if it has
// named them.
func concealOffsets(rights acl.Rights, asked group.FetchRequest, offsets []group.Offset) []group.Offset {
	if asked.All {
		return slices.DeleteFunc(offsets, func(o group.Offset) bool { return !knowsOf(rights, o.Topic) })
	}
	for i, o := range offsets {
		if errors.Is(o.Err, kerr.UnknownTopicID) {
			continue
		}
		if err := onTopic(rights, kmsg.ACLOperationDescribe, o.Topic); err != nil {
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

// fetchedTopics gathers each run of offsets of one topic.
func fetchedTopics(offsets []group.Offset) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic || o.TopicID != offsets[i-1].TopicID {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		t := &topics[len(topics)-1]
		t.Partitions = append(t.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: o.Index, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: &offsets[i].Metadata, ErrorCode: errcode.Of(o.Err),
		})
	}
	return topics
}
