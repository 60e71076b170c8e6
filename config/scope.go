package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/config/source"
)

// listenerPrefix starts the name of a setting that holds for one listener:
// listener.name.LISTENER.SETTING, or listener.name.LISTENER.MECHANISM.SETTING.
const listenerPrefix = "listener.name."

// scope looks up broker settings as one listener sees them. Without a listener, it sees only the names that have no
// prefix.
type scope struct {
	node     *Node
	dynamic  Dynamic
	listener string
	// mechanism, if set, lets the values for that SASL mechanism beat the listener's.
	mechanism string
}

// scoped is a setting's value within a scope.
type scoped struct {
	parsed
	// name is the name under which it was given, or else the row's. Errors cite this one.
	name  string
	given bool
}

// get returns the most specific value of a row, or its default. With no default, the value is empty.
func (s scope) get(name string) scoped {
	row := brokerSetting(name)
	var spellings []string
	if s.listener != "" {
		own := listenerPrefix + s.listener + "."
		if s.mechanism != "" {
			spellings = append(spellings, own+s.mechanism+"."+name)
		}
		spellings = append(spellings, own+name)
	}
	for _, want := range append(spellings, name) {
		for _, layer := range []Overrides{s.dynamic.Broker, s.dynamic.Cluster, s.node.static} {
			given := spelledIn(layer, want)
			if v, ok := row.lookUp(layer, given); ok {
				return scoped{v, given, true}
			}
		}
	}
	if row.def == null {
		return scoped{name: name}
	}
	v, _ := row.parse(row.def) // a test parses every default
	return scoped{parsed: v, name: name}
}

// spelledIn returns the name under which one layer of settings holds a setting. A variable's name has only
// underscores, which become dots, so a listener's or a mechanism's punctuation is not compared.
func spelledIn(layer Overrides, name string) string {
	if _, ok := layer[name]; ok || !strings.HasPrefix(name, listenerPrefix) {
		return name
	}
	for _, given := range slices.Sorted(maps.Keys(layer)) {
		if source.Dotted(given) == source.Dotted(name) && listenerRow(given) != nil {
			return given
		}
	}
	return name
}

// listenerRow returns the row for a name that starts with listenerPrefix, or nil. That row is a copy of the row of the
// setting in which the name ends.
func listenerRow(name string) *setting {
	rest, ok := strings.CutPrefix(name, listenerPrefix)
	for ok {
		_, rest, ok = strings.Cut(rest, ".")
		if !ok {
			break
		}
		if base := plainSetting(rest); base != nil {
			row := *base
			row.name, row.def, row.family = name, null, []string{name, base.name}
			row.node, row.current, row.topic, row.rates, row.byName = nil, nil, nil, nil, base.perListener
			return &row
		}
	}
	return nil
}

// ListenerValue is the value that a setting has for one listener. Of On, Number, Duration and Items, only
// those that suit the setting's type are filled.
type ListenerValue struct {
	// Name is the name under which the value was given, or else the setting's plain name. Errors cite this one.
	Name     string
	Given    bool // false for a default
	Text     string
	On       bool
	Number   int64
	Duration time.Duration
	Items    []string
}

// ListenerValue returns the most specific value that a setting was given at the start: for a listener's
// SASL mechanism, for the listener, or for the whole node. The mechanism may be empty.
func (n *Node) ListenerValue(listener, mechanism, name string) ListenerValue {
	v := scope{node: n, listener: strings.ToLower(listener), mechanism: strings.ToLower(mechanism)}.get(name)
	return ListenerValue{Name: v.name, Given: v.given, Text: v.text, On: v.on, Number: v.number, Duration: v.millis(), Items: v.items}
}

// SetForListener gives a listener a value of its own for a setting.
func (d *Draft) SetForListener(listener string, v source.Value) {
	v.Name = listenerPrefix + strings.ToLower(listener) + "." + v.Name
	d.static[v.Name], d.Given[v.Name] = v.Text, v
}
