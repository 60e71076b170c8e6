package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// updateMode is Kafka's dynamic update mode: it says for whom the metadata may hold a value of a broker setting.
type updateMode int

const (
	readOnly     updateMode = iota // it is read only at the start
	listenerOnly                   // for one broker, and only under a listener's prefix
	perBroker
	clusterWide // for one broker, or as the default of all
)

// updateModeOf returns the update mode of a name. An unknown name gets the widest mode that its prefix allows.
func updateModeOf(name string) updateMode {
	s := dynamicRow(name)
	switch {
	case s != nil && !s.dynamic:
		return readOnly
	case strings.HasPrefix(name, listenerPrefix):
		if slices.ContainsFunc([]string{".max.connections", ".max.connection.creation.rate", ".num.network.threads"},
			func(suffix string) bool { return strings.HasSuffix(name, suffix) }) {
			return clusterWide
		}
		return perBroker
	case s == nil:
		return clusterWide
	case startsWithAny(name, "ssl.keystore.", "ssl.truststore.", "ssl.key.password"):
		return listenerOnly
	case startsWithAny(name, "ssl.", "sasl.", "principal.builder.class", "cordoned.log.dirs"):
		return perBroker
	default:
		return clusterWide
	}
}

func startsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// dynamicRow finds the row that would read a value stored under the name, or nil. A scope ignores case and punctuation
// in a name with a listener's prefix. This does the same, so that no spelling escapes the row's checks.
func dynamicRow(name string) *setting {
	if strings.HasPrefix(name, listenerPrefix) {
		name = source.Dotted(name)
	}
	return brokerSetting(name)
}

// isLoginSecret reports whether a name, in any spelling and under any prefix, is that of a password or secret for a
// login. Such a value is never stored, because the metadata would copy it unencrypted to the disk of every node.
func isLoginSecret(name string) bool {
	name = source.Dotted(name)
	return strings.Contains(name, UserPrefix) || strings.Contains(name, "sasl.jaas.config") || strings.Contains(name, "cluster.secret")
}

// checkDynamic checks a value that is to be stored for one broker, or for all.
func checkDynamic(name, value string, forAll bool) error {
	switch mode := updateModeOf(name); {
	case isLoginSecret(name):
		return fmt.Errorf("%s holds a password, which is never stored in the metadata: set it where the broker is started, "+
			"or give the user SCRAM credentials", source.Quote(name))
	case source.IsProviderSetting(name):
		return fmt.Errorf("%s cannot be stored, as it would choose what a broker reads: "+
			"define config providers where the broker is started, "+
			"and store only the placeholder", source.Quote(name))
	case mode == readOnly:
		return fmt.Errorf("%s cannot change while the broker runs: set it where the broker is started, and restart it", source.Quote(name))
	case mode == listenerOnly:
		return fmt.Errorf("%s can change only for one listener of one broker: set %sLISTENER.%[1]s, and give the broker's id",
			name, listenerPrefix)
	case mode == perBroker && forAll:
		return fmt.Errorf("%s cannot be a default for the whole cluster: give a broker's id", source.Quote(name))
	}
	unread := checkStoredName(name, value)
	if source.HasPlaceholder(value) {
		return cmp.Or(checkStoredPlaceholder(name, value), unread)
	}
	s := dynamicRow(name)
	if s == nil || unread != nil {
		return unread
	}
	switch v, err := s.parse(value); {
	case namesForeignClass(s, v):
		return fmt.Errorf("%s names a Java class, which kserve cannot run", source.Quote(name))
	case err == nil:
		return nil
	case s.kind == password:
		return fmt.Errorf("%s %w", name, err)
	default:
		return fmt.Errorf("%s=%s %w", name, source.Quote(value), err)
	}
}

// CheckClusterDefault checks one default for all brokers. Unlike [AlterCluster], it takes a name
// that is not known for a mistake.
func CheckClusterDefault(name, value string) error {
	if dynamicRow(name) == nil && !isLoginSecret(name) {
		return fmt.Errorf("unknown setting %s; %s", source.Quote(name), brokerHint(name))
	}
	return checkDynamic(name, value, true)
}

func namesForeignClass(s *setting, v parsed) bool {
	return v.text != "" && (strings.HasSuffix(s.name, principalBuilder) && v.text != kafkaPrincipalBuilder ||
		strings.HasSuffix(s.name, engineFactory) && v.text != kafkaEngineFactory)
}

// CheckTLS checks a listener's TLS settings, including those that the metadata overrides, as [Load] checks them at the
// start. Cipher suites and principal rules are left to package certs.
func (n *Node) CheckTLS(listener string, d Dynamic) error {
	scratch := &Draft{Node: *n, Given: map[string]source.Value{}}
	scratch.static, scratch.written = maps.Clone(n.static), maps.Clone(n.written)
	for name, text := range n.static {
		scratch.Given[name] = source.Value{Name: name, Text: text, Origin: "given at the start"}
	}
	for name, text := range d.Broker {
		if brokerSetting(name) != nil {
			scratch.static[name], scratch.Given[name] = text, source.Value{Name: name, Text: text, Origin: "set at run time"}
			delete(scratch.written, name)
		}
	}
	return scratch.checkListenerTLS(listener, true)
}
