package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config/source"
)

// defaultRequestBudget has room for 32 requests of 1 MiB, which is the largest that producers send by default. One
// larger request at a time may exceed it.
const defaultRequestBudget = 32 << 20

// Draft is a Node that is being loaded. It also holds the origins of the values, for messages, and the
// settings that mean something only in combination.
type Draft struct {
	Node
	// Given holds the strongest value of each name, with its placeholders filled in.
	Given    map[string]source.Value
	warnings []string

	brokerID        ids.Node
	roles           []string
	bootstrap       []string
	advertised      []Listener
	protocols       map[string]string
	controllerNames []string

	defaultListener     string // the name for a listener that the user has given no name
	unnamed             bool   // the setting listeners is a bare HOST:PORT, without a name
	interBrokerProtocol string
}

// Load validates the values and returns the node that they describe, with warnings to show once.
// Of two values with one name, the later wins. An error names the setting and its origin.
//
// The further steps run after Load's own. Package security has one that a node needs before it can
// serve, so a program calls security.Load.
func Load(values []source.Value, further ...func(*Draft) error) (*Node, []string, error) {
	d := &Draft{Node: Node{static: map[string]string{}}, Given: map[string]source.Value{}}
	d.keepStrongest(values)
	if err := d.fillPlaceholders(values); err != nil {
		return nil, nil, err
	}
	d.nameDefaultListener()
	steps := []func(*Draft) error{
		(*Draft).resolveRelease,
		(*Draft).dropHostLimits, (*Draft).checkEachValue, (*Draft).fillFields, (*Draft).resolveID, (*Draft).resolveRoles,
		(*Draft).resolveListeners, (*Draft).refuseIgnored, (*Draft).checkSecurity,
		(*Draft).resolveLimits, (*Draft).checkConsumerGroups, (*Draft).checkShareGroups, (*Draft).checkStreamsGroups,
	}
	for _, step := range append(steps, further...) {
		if err := step(d); err != nil {
			return nil, nil, err
		}
	}
	node := d.Node
	return &node, d.warnings, nil
}

// checkEachValue checks each given value by itself, and warns about the settings that are unknown or have no effect.
func (d *Draft) checkEachValue() error {
	var noEffect []string
	for _, name := range slices.Sorted(maps.Keys(d.Given)) {
		v := d.Given[name]
		s := d.brokerRow(name)
		switch {
		case name == zooKeeperConnect:
			d.Warnf("%s: kserve needs no ZooKeeper, and several brokers find each other only through %s", v.Origin, quorumVoters)
		case s != nil:
			if _, err := s.parse(v.Text); err != nil {
				return d.Errorf(name, "%w", err)
			}
			if !s.hasEffect() {
				noEffect = append(noEffect, name)
			}
		case source.IsProviderSetting(name):
		case isRetired(name) || isPluginSetting(name):
			noEffect = append(noEffect, name)
		default:
			d.Warnf("%s: unknown setting %s is ignored; %s", v.Origin, quoteName(v), brokerHint(name))
			continue
		}
		d.static[name] = strings.TrimSpace(v.Text)
	}
	if len(noEffect) > 0 {
		d.Warnf("these Kafka settings have no effect in kserve: %s", strings.Join(noEffect, ", "))
	}
	return nil
}

// fillFields copies each row's given or default value into the typed fields, in the order of the table.
func (d *Draft) fillFields() error {
	for _, rows := range brokerTables() {
		for i := range rows {
			s := d.brokerRow(rows[i].name)
			raw, given := d.static[s.name]
			if s.node == nil || !given && s.def == null {
				continue
			}
			if !given {
				raw = s.def
			}
			v, err := s.parse(raw)
			if err != nil {
				return d.Errorf(s.name, "%w", err)
			}
			s.node(d, v)
		}
	}
	d.MinInsyncReplicas = d.Topic(Dynamic{}, nil).MinInsyncReplicas
	return nil
}

// resolveLimits checks the times and sizes that bound one another.
func (d *Draft) resolveLimits() error {
	const wait = "replica.fetch.wait.max.ms"
	switch {
	case d.ReplicaFetchWait > d.ReplicaLagTime:
		return d.exceeds(wait, "replica.lag.time.max.ms")
	case d.ReplicaFetchWait > d.ReplicaSocketTimeout:
		return d.exceeds(wait, "replica.socket.timeout.ms")
	case d.Groups.MinSessionTimeout > d.Groups.MaxSessionTimeout:
		return d.exceeds("group.min.session.timeout.ms", "group.max.session.timeout.ms")
	case d.RequestBudgetBytes <= 0:
		d.RequestBudgetBytes = defaultRequestBudget
	case d.RequestBudgetBytes < int64(d.MaxRequestBytes):
		return d.exceeds("socket.request.max.bytes", "queued.max.request.bytes")
	}
	if d.lagsConflict(nil) {
		return d.exceeds("log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms")
	}
	if 2*d.HeartbeatInterval > d.SessionTimeout {
		d.Warnf("%s is more than half of %s, so one late heartbeat can fence a healthy broker",
			d.Cite("broker.heartbeat.interval.ms"), d.Cite("broker.session.timeout.ms"))
	}
	return nil
}

func (d *Draft) exceeds(lower, upper string) error {
	return d.Errorf(lower, "must not exceed %s", d.Cite(upper))
}

func (d *Draft) isSet(name string) bool {
	_, ok := d.Given[name]
	return ok
}

// Cite names a setting with its origin and, unless it is a secret, its value as it was written.
func (d *Draft) Cite(name string) string {
	if v, ok := d.Given[name]; ok {
		if rowOrUnknown(name).kind == password {
			return fmt.Sprintf("%s (%s)", name, v.Origin)
		}
		return fmt.Sprintf("%s=%s (%s)", name, source.Quote(cmp.Or(d.written[name], strings.TrimSpace(v.Text))), v.Origin)
	}
	if def := d.brokerRow(name).def; def != null && def != "" {
		return fmt.Sprintf("%s=%s (the default)", name, source.Quote(def))
	}
	return name + " (unset)"
}

// Errorf makes an error that starts with the setting, its value and its origin. The format continues that sentence.
func (d *Draft) Errorf(name, format string, args ...any) error {
	problem := fmt.Errorf(format, args...)
	if _, filled := d.written[name]; filled {
		problem = errors.New(d.Conceal(name, problem.Error()))
	}
	return fmt.Errorf("%s %w", d.Cite(name), problem)
}

// Warnf adds a warning, unless there is one with the same text, as when several listeners share a setting.
func (d *Draft) Warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(d.warnings, warning) {
		d.warnings = append(d.warnings, warning)
	}
}
