package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/release"
)

// Entry is one setting as DescribeConfigs reports it.
type Entry struct {
	Name      string
	Value     *string // nil if unset or sensitive
	Source    kmsg.ConfigSource
	Type      kmsg.ConfigType
	ReadOnly  bool
	Sensitive bool
	Doc       string
	Synonyms  []Synonym // strongest first
}

// Synonym is one of the places from which a setting could take its value.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// DescribeTopic lists a topic's settings, defaults included, sorted by name. Each shows the value that is in force,
// because clients compute with it, even if the value comes from a broker setting with a placeholder.
func (n *Node) DescribeTopic(d Dynamic, topic Overrides) []Entry {
	rows := n.topicRows()
	entries := make([]Entry, 0, len(rows))
	static := n.asWritten(n.static)
	for i := range rows {
		s, name := &rows[i], rows[i].name
		v, ok := n.resolve(s, d, topic)
		_, stored := topic[name]
		if !ok && s.internal || !stored && n.lacks(release.Topic, name) {
			continue
		}
		var synonyms []Synonym
		if _, ok := s.lookUp(topic, name); ok {
			synonyms = append(synonyms, Synonym{name, &v.text, kmsg.ConfigSourceDynamicTopicConfig})
		}
		if s.broker != "" {
			synonyms = append(synonyms, n.brokerRow(s.broker).synonyms(d, static)...)
		}
		e := s.entry(synonyms)
		e.Value, e.ReadOnly = &v.text, false
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// DescribeBroker lists this node's settings, defaults included, sorted by name. Secrets are hidden, and
// placeholders are not filled in.
func (n *Node) DescribeBroker(d Dynamic) []Entry {
	static := Overrides{}
	maps.Copy(static, n.static)
	for name, s := range settings().broker {
		if s.current == nil {
			continue
		}
		if _, given := static[name]; given || s.current(n) != s.def {
			static[name] = s.current(n)
		}
	}
	static = n.asWritten(static)
	given := maps.Clone(static)
	maps.Copy(given, d.Cluster)
	maps.Copy(given, d.Broker)
	names := slices.AppendSeq(n.describedBrokerNames(), maps.Keys(given))
	slices.Sort(names)
	var entries []Entry
	for _, name := range slices.Compact(names) {
		s := cmp.Or(n.brokerRow(name), rowOrUnknown(name))
		if _, set := given[name]; set || !s.internal {
			entries = append(entries, s.entry(s.synonyms(d, static)))
		}
	}
	return entries
}

// DescribeClusterDefaults lists the broker settings stored for the whole cluster, sorted by name.
func (n *Node) DescribeClusterDefaults(cluster Overrides) []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		stored := Synonym{name, new(cluster[name]), kmsg.ConfigSourceDynamicDefaultBrokerConfig}
		entries = append(entries, cmp.Or(n.brokerRow(name), rowOrUnknown(name)).entry([]Synonym{stored}))
	}
	return entries
}

// rowOrUnknown returns the row for a broker setting, or one of unknown type if there is none.
func rowOrUnknown(name string) *setting {
	if s := brokerSetting(name); s != nil {
		return s
	}
	return &setting{name: name, def: null}
}

// synonyms lists the values that a broker setting and its family have, strongest first. As in
// Kafka, the list starts at the first value under the setting's own name.
func (s *setting) synonyms(d Dynamic, static Overrides) []Synonym {
	family := s.family
	if family == nil {
		family = []string{s.name}
	}
	var all []Synonym
	add := func(name, value string, source kmsg.ConfigSource) {
		if name == s.name || len(all) > 0 {
			all = append(all, Synonym{name, &value, source})
		}
	}
	for _, layer := range []struct {
		values Overrides
		source kmsg.ConfigSource
	}{
		{d.own(s.name), kmsg.ConfigSourceDynamicBrokerConfig},
		{d.Cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{static, kmsg.ConfigSourceStaticBrokerConfig},
	} {
		for _, name := range family {
			if value, ok := layer.values[name]; ok {
				add(name, value, layer.source)
			}
		}
	}
	for _, name := range family {
		def := s.def
		if name != s.name {
			def = rowOrUnknown(name).def
		}
		if def != null {
			add(name, def, kmsg.ConfigSourceDefaultConfig)
		}
	}
	return all
}

// entry describes the row, taking value and source from the strongest synonym.
func (s *setting) entry(synonyms []Synonym) Entry {
	e := Entry{Name: s.name, Source: kmsg.ConfigSourceDefaultConfig, Type: s.kind, ReadOnly: !s.dynamic, Doc: s.doc, Synonyms: synonyms}
	if !s.hasEffect() {
		e.Doc = "Has no effect in kserve."
		if s.doc != "" {
			e.Doc = s.doc + " " + e.Doc
		}
	}
	// A value of unknown type may well be a secret, such as a listener's own keystore password.
	e.Sensitive = s.kind == password || s.kind == 0
	if e.Sensitive {
		for i := range synonyms {
			synonyms[i].Value = nil
		}
	}
	if len(synonyms) > 0 {
		e.Value, e.Source = synonyms[0].Value, synonyms[0].Source
	}
	return e
}
