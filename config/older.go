package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/kserve-broker/kserve/config/release"
)

// This file fits the table of settings to an older release of Kafka. The release decides which settings are described and
// accepted, and what their defaults are. A setting that it lacks keeps its effect where it is already stored or given, so
// that a tiered topic, say, stays tiered when its directory is opened as Kafka 3.5.

// retiredTopicSettings are the topic settings that Kafka 4.0 has removed.
var retiredTopicSettings = []setting{
	{name: "message.timestamp.difference.max.ms", broker: "log.message.timestamp.difference.max.ms", kind: long, check: atLeast(0),
		doc: "How far a producer's timestamp may lie from the leader's clock, on a side that has no limit of its own.",
		topic: func(t *Topic, v parsed) {
			for _, limit := range []*int64{&t.TimestampBeforeMaxMs, &t.TimestampAfterMaxMs} {
				if *limit == math.MaxInt64 {
					*limit = v.number
				}
			}
		}},
	{name: downConversion, broker: "log.message.downconversion.enable", kind: boolean,
		doc: "Whether consumers may fetch with versions 0 to 3, for which the records are converted.", byName: true},
	{name: "message.format.version", broker: "log.message.format.version", kind: text, check: formatVersion,
		doc: "The format of stored records, which Kafka ignores from 3.0 on."},
}

const downConversion = "message.downconversion.enable"

// DownConverts reports whether a topic's records may be converted to the formats from before Kafka 0.11.
func (n *Node) DownConverts(d Dynamic, topic Overrides) bool {
	s := n.topicRow(downConversion)
	if s == nil {
		return false
	}
	v, _ := n.resolve(s, d, topic)
	return v.on
}

func formatVersion(p parsed) error {
	if !regexp.MustCompile(`^[0-3]\.\d+(\.\d+){0,2}(-IV\d)?$`).MatchString(p.text) {
		return errors.New("must be a release of Kafka, such as 2.8 or 2.8-IV1")
	}
	return nil
}

// olderSettings holds how the settings of a release differ from those of 4.4. It is immutable.
type olderSettings struct {
	topic  []setting           // stands in for topicSettings
	broker map[string]*setting // the rows that differ, and those that 4.4 lacks
	facts  map[release.Resource]map[string]release.Setting
}

func newOlderSettings(r release.Release) *olderSettings {
	o := &olderSettings{broker: map[string]*setting{}, facts: map[release.Resource]map[string]release.Setting{}}
	for _, of := range []release.Resource{release.Topic, release.Broker, release.Group} {
		o.facts[of] = r.Settings(of)
	}
	o.topic = slices.Clone(topicSettings)
	for _, s := range retiredTopicSettings {
		if fact := o.facts[release.Topic][s.name]; !fact.Lacked {
			o.topic = append(o.topic, s)
			o.broker[s.broker] = s.brokerRows()[0]
		}
	}
	for i := range o.topic {
		s := &o.topic[i]
		if fact := o.facts[release.Topic][s.name]; fact.Default != nil {
			s.def = *fact.Default
		}
		if s.name == "segment.bytes" && r.Before(release.V4_1) {
			const oldestRecordBytes = 14
			s.check = atLeast(oldestRecordBytes)
			o.broker[s.broker] = s.brokerRows()[0]
		}
	}
	for name, fact := range o.facts[release.Broker] {
		if fact.Type != "" && !fact.Lacked {
			o.broker[name] = o.brokerRowWith(name, fact)
		}
	}
	return o
}

// brokerRowWith returns a broker setting's row as a release has it. A row that has an effect keeps it.
func (o *olderSettings) brokerRowWith(name string, fact release.Setting) *setting {
	row := setting{name: name, kind: kindNamed(fact.Type)}
	for _, known := range []*setting{plainSetting(name), o.broker[name]} {
		if known != nil {
			row = *known
		}
	}
	row.def, row.dynamic, row.internal = null, fact.Dynamic, false
	if fact.Default != nil {
		row.def = *fact.Default
	}
	return &row
}

// lacks reports whether one of Kafka's settings is unknown to the node's release.
func (n *Node) lacks(of release.Resource, name string) bool {
	return n.older != nil && n.older.facts[of][name].Lacked
}

// checkRelease refuses a setting that the node's release lacks.
func (n *Node) checkRelease(of release.Resource, name string) error {
	if n.lacks(of, name) {
		return fmt.Errorf("unknown %s setting %q in Kafka %v, which %s names: leave the setting out", of, name, n.Release, KafkaVersion)
	}
	return nil
}

// topicRows is topicSettings for the node's release, with the rows that the release lacks.
func (n *Node) topicRows() []setting {
	if n.older == nil {
		return topicSettings
	}
	return n.older.topic
}

// topicRow finds one of topicRows, or returns nil.
func (n *Node) topicRow(name string) *setting {
	rows := n.topicRows()
	if i := slices.IndexFunc(rows, func(s setting) bool { return s.name == name }); i >= 0 {
		return &rows[i]
	}
	return nil
}

// brokerRow is brokerSetting for the node's release. It also finds the rows that the release lacks.
func (n *Node) brokerRow(name string) *setting {
	if n.older != nil && n.older.broker[name] != nil {
		return n.older.broker[name]
	}
	return brokerSetting(name)
}

// describedBrokerNames lists the broker settings that the node's release has, in no order.
func (n *Node) describedBrokerNames() []string {
	names := brokerNames()
	if n.older != nil {
		for name := range n.older.broker {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return n.lacks(release.Broker, name) })
}

// ValidateTopicOfAnyRelease is [Node.ValidateTopic] for a caller that does not know the node yet. It refuses only what
// no release accepts.
func ValidateTopicOfAnyRelease(topic Overrides) error {
	err := new(Node).ValidateTopic(topic)
	if err != nil && (&Node{older: newOlderSettings(release.V3_9)}).ValidateTopic(topic) == nil {
		return nil // 3.9 is the last release with the retired settings and the lower bounds.
	}
	return err
}
