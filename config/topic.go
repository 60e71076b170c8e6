package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/config/source"
)

// Topic holds a topic's effective settings. It is immutable.
type Topic struct {
	Delete, Compact                      bool // the parts of cleanup.policy
	MaxMessageBytes                      int
	MaxDecompressedBytes                 int
	SegmentBytes                         int64
	IndexIntervalBytes                   int
	FlushMessages                        int64 // math.MaxInt64 means never
	FlushMs                              int64 // math.MaxInt64 means never
	LogAppendTime                        bool
	TimestampBeforeMaxMs                 int64
	TimestampAfterMaxMs                  int64
	MinInsyncReplicas                    int
	UncleanLeaderElection                bool
	DeadLetters                          bool // share groups may write them here
	ThrottledLeaders, ThrottledFollowers *ReplicaSet

	SegmentMs, SegmentJitterMs             int64
	RetentionMs, RetentionBytes            int64 // negative means no limit
	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64
	MinCleanableDirtyRatio                 float64

	Tier TopicTier

	CompressionType                string // producer, uncompressed, or a codec's name
	GzipLevel, LZ4Level, ZstdLevel int
}

// Overrides are settings stored in the cluster's metadata, by name.
type Overrides map[string]string

// With returns a new, non-nil set that has the settings of both. Where both have one, that of more counts.
func (o Overrides) With(more Overrides) Overrides {
	merged := Overrides{}
	maps.Copy(merged, o)
	maps.Copy(merged, more)
	return merged
}

// Dynamic holds the broker settings that the metadata stores: the defaults for the whole cluster,
// and this broker's own.
type Dynamic struct {
	Cluster, Broker Overrides
}

// own returns this broker's overrides as far as they count for the named setting.
func (d Dynamic) own(name string) Overrides {
	if name == minInsyncReplicas {
		return nil
	}
	return d.Broker
}

// Topic works out a topic's settings. Each comes from the first of these that has it: the topic, this broker's
// overrides, the cluster's overrides, the node's static settings, and the default.
func (n *Node) Topic(d Dynamic, topic Overrides) *Topic {
	t := n.topicAsGiven(d, topic)
	t.resolveTier()
	return t
}

func (n *Node) topicAsGiven(d Dynamic, topic Overrides) *Topic {
	t := new(Topic)
	rows := n.topicRows()
	for i := range rows {
		if s := &rows[i]; s.topic != nil {
			if v, ok := n.resolve(s, d, topic); ok {
				s.topic(t, v)
			}
		}
	}
	return t
}

// DefaultTopic returns the settings of a topic for which nobody has set anything.
func DefaultTopic() *Topic { return new(Node).Topic(Dynamic{}, nil) }

// resolve finds the value of one topic setting, if it has any. Stored values were checked when they
// were written; one that is no longer valid is passed over, so that the topic stays usable.
func (n *Node) resolve(s *setting, d Dynamic, topic Overrides) (parsed, bool) {
	if v, ok := s.lookUp(topic, s.name); ok {
		return v, true
	}
	if s.broker != "" {
		for _, source := range []Overrides{d.own(s.broker), d.Cluster, n.static} {
			if v, ok := s.lookUp(source, s.broker); ok {
				return v, true
			}
		}
	}
	for _, f := range s.fallbacks {
		if count, err := strconv.ParseInt(n.static[f.name], 10, 64); err == nil {
			ms := max(count*f.unit.Milliseconds(), -1) // in any unit, a negative time means for ever
			return parsed{text: strconv.FormatInt(ms, 10), number: ms}, true
		}
	}
	if s.def == null {
		return parsed{}, false
	}
	v, err := s.parse(s.def)
	return v, err == nil
}

func (s *setting) lookUp(source Overrides, name string) (parsed, bool) {
	raw, ok := source[name]
	if !ok {
		return parsed{}, false
	}
	v, err := s.parse(raw)
	return v, err == nil
}

// ValidateTopic checks the settings given for a topic. The error's text is meant for the client.
func (n *Node) ValidateTopic(topic Overrides) error {
	return n.validateTopic(topic, slices.Sorted(maps.Keys(topic)))
}

// validateTopic checks the named settings of a topic, and how all of them fit together.
func (n *Node) validateTopic(topic Overrides, names []string) error {
	for _, name := range names {
		s := n.topicRow(name)
		if s == nil {
			return fmt.Errorf("unknown topic setting %s; %s", source.Quote(name), topicHint(name))
		}
		if err := n.checkRelease(release.Topic, name); err != nil {
			return err
		}
		if source.HasPlaceholder(topic[name]) {
			return fmt.Errorf("%s %w", name, errNotFilledIn)
		}
		if _, err := s.parse(topic[name]); err != nil {
			return fmt.Errorf("%s=%s %w", name, source.Quote(topic[name]), err)
		}
	}
	if new(Node).lagsConflict(topic) {
		return errors.New("min.compaction.lag.ms must not exceed max.compaction.lag.ms")
	}
	return nil
}

func (n *Node) lagsConflict(topic Overrides) bool {
	least, _ := n.resolve(settings().topic["min.compaction.lag.ms"], Dynamic{}, topic)
	most, _ := n.resolve(settings().topic["max.compaction.lag.ms"], Dynamic{}, topic)
	return least.number > most.number
}
