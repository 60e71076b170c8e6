package config

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// table indexes the rows by name. It is built on first use and never changes.
type table struct {
	topic  map[string]*setting
	broker map[string]*setting
}

// brokerTables lists the broker settings by subject. The others derive from topicSettings.
func brokerTables() [][]setting {
	return [][]setting{
		identitySettings, listenerSettings, clusterSettings, replicationSettings, cleanupSettings, tierSettings, requestSettings,
		coordinatorSettings, shareCoordinatorSettings,
		groupSettings, consumerGroupSettings, shareGroupSettings, deadLetterSettings, streamsGroupSettings, transactionSettings,
		securitySettings, tlsSettings, saslSettings, delegationTokenSettings, pluginSettings, quotaSettings, providerSettings,
		telemetrySettings, releaseSettings,
	}
}

var settings = sync.OnceValue(func() table {
	t := table{topic: map[string]*setting{}, broker: map[string]*setting{}}
	for _, rows := range brokerTables() {
		for i := range rows {
			t.broker[rows[i].name] = &rows[i]
		}
	}
	for i := range topicSettings {
		s := &topicSettings[i]
		t.topic[s.name] = s
		for _, derived := range s.brokerRows() {
			t.broker[derived.name] = derived
		}
	}
	return t
})

// brokerRows derives the broker settings from which a topic setting takes its default.
func (s *setting) brokerRows() []*setting {
	if s.broker == "" {
		return nil
	}
	doc := "The default for a topic's " + s.name
	rows := []*setting{{name: s.broker, kind: s.kind, def: s.def, check: s.check, dynamic: true, doc: doc + ". " + s.doc}}
	family := []string{s.broker}
	for _, f := range s.fallbacks {
		rows[0].def = null
		rows = append(rows, &setting{name: f.name, kind: f.kind, def: f.def, check: f.check,
			doc: doc + ", unless " + family[len(family)-1] + " is set."})
		family = append(family, f.name)
	}
	for _, row := range rows {
		row.family, row.topic, row.byName = family, s.topic, s.byName
	}
	return rows
}

// brokerSetting finds the row for any name that a broker knows, or nil.
func brokerSetting(name string) *setting {
	switch {
	case strings.HasPrefix(name, listenerPrefix):
		return listenerRow(name)
	case strings.HasPrefix(name, UserPrefix):
		return userRow(name)
	}
	return plainSetting(name)
}

// plainSetting finds the row for a name without a prefix: one of the table's, or else one of Kafka's settings that
// have no effect.
func plainSetting(name string) *setting {
	if s := settings().broker[name]; s != nil {
		return s
	}
	return foreignSettings()[name]
}

// brokerNames lists every name that plainSetting finds, sorted.
func brokerNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(settings().broker)), maps.Keys(foreignSettings()))
	slices.Sort(names)
	return names
}
