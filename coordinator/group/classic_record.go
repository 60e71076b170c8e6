package group

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator"
)

const (
	// taggedValue is the first version with tagged fields, of both a group's value and an offset's.
	taggedValue = 4
	// unassignedTag marks a generation whose leader has not assigned yet, so that the assignments
	// stored with it are earlier ones. It is far above Kafka's own tags, and Kafka's tools skip it.
	unassignedTag = 10_000
)

func (g *classicGroup) key() []byte {
	return (&kmsg.GroupMetadataKey{Version: int16(classicGroupRecord), Group: g.id}).AppendTo(nil)
}

func (g *classicGroup) tombstones() []coordinator.Record {
	return []coordinator.Record{{Key: g.key()}}
}

// record returns the group as it is stored.
func (g *classicGroup) record() coordinator.Record {
	value := kmsg.GroupMetadataValue{
		Version: taggedValue, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: -1,
	}
	if len(g.members) > 0 {
		value.Protocol, value.Leader = &g.protocol, &g.leader
	}
	if !g.since.IsZero() {
		value.CurrentStateTimestamp = g.since.UnixMilli()
	}
	if g.state == classicCompleting {
		value.UnknownTags.Set(unassignedTag, []byte{1})
	}
	for _, m := range sortedValues(g.members) {
		stored := kmsg.GroupMetadataValueMember{
			MemberID: m.id, ClientID: m.client.ID, ClientHost: m.client.Host, Assignment: m.assignment,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()), SessionTimeoutMillis: int32(m.sessionTimeout.Milliseconds()),
		}
		if m.instanceID != "" {
			stored.InstanceID = &m.instanceID
		}
		stored.Subscription, _ = m.metadata(g.protocol)
		value.Members = append(value.Members, stored)
	}
	return coordinator.Record{Key: g.key(), Value: value.AppendTo(nil)}
}

// store appends the group's record. It returns only errors that members expect.
func (g *classicGroup) store(e *coordinator.Event) error {
	r := g.record()
	err := e.Append(r)
	if errors.Is(err, kerr.MessageTooLarge) {
		g.shard.logger.Warn("a group is too large to be stored; raise max.message.bytes of __consumer_offsets",
			"group", g.id, "bytes", len(r.Value))
		return kerr.UnknownServerError
	}
	return err
}

// replayClassic applies a classic group's record. After the load, a group that exists has written the record itself. It
// holds more than the record does, such as its timers and waiting requests, so it stays as it is.
func (s *shard) replayClassic(entry coordinator.Entry) error {
	var key kmsg.GroupMetadataKey
	if err := key.ReadFrom(entry.Key); err != nil {
		return fmt.Errorf("decoding a group's key: %w", err)
	}
	_, present := s.groups[key.Group].(*classicGroup)
	switch {
	case entry.Value == nil && present:
		delete(s.groups, key.Group)
	case entry.Value != nil && (!present || !s.live):
		value := kmsg.NewGroupMetadataValue()
		if err := value.ReadFrom(bytes.Clone(entry.Value)); err != nil {
			return fmt.Errorf("decoding group %q: %w", key.Group, err)
		}
		s.groups[key.Group] = restoreClassic(s, key.Group, &value)
	}
	return nil
}

func restoreClassic(s *shard, id string, value *kmsg.GroupMetadataValue) *classicGroup {
	g := newClassicGroup(s, id)
	g.protocolType, g.generation = value.ProtocolType, value.Generation
	if value.CurrentStateTimestamp > 0 {
		g.since = time.UnixMilli(value.CurrentStateTimestamp)
	}
	if len(value.Members) == 0 || value.Protocol == nil || value.Leader == nil {
		return g
	}
	g.state, g.protocol, g.leader = classicStable, *value.Protocol, *value.Leader
	for _, stored := range value.Members {
		g.add(&classicMember{
			id: stored.MemberID, instanceID: orEmpty(stored.InstanceID), client: Client{ID: stored.ClientID, Host: stored.ClientHost},
			sessionTimeout:   time.Duration(stored.SessionTimeoutMillis) * time.Millisecond,
			rebalanceTimeout: time.Duration(stored.RebalanceTimeoutMillis) * time.Millisecond,
			protocols:        []Protocol{{g.protocol, stored.Subscription}}, assignment: stored.Assignment,
		})
	}
	if tagOf(&value.UnknownTags, unassignedTag) != nil || g.members[g.leader] == nil {
		g.state = classicCompleting
	}
	return g
}

// tagOf returns a tagged field that kmsg does not know, or nil.
func tagOf(tags *kmsg.Tags, tag uint32) (field []byte) {
	tags.Each(func(t uint32, value []byte) {
		if t == tag {
			field = value
		}
	})
	return field
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
