package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/source"
)

// refuseIgnored stops the start if a security setting is given that nothing would read.
func (d *Draft) refuseIgnored() error {
	inUse := d.Security.InUse()
	d.knownListeners = d.findListeners()
	for _, name := range slices.Sorted(maps.Keys(d.Given)) {
		v := d.Given[name]
		if brokerSetting(name) == nil {
			err := cmp.Or(checkUnknown(name, v.Text, inUse), checkSwitch(name, v.Text, d.protocols, inUse))
			if err != nil && !d.readByPlaceholder(v) {
				return fmt.Errorf("%s: the setting %s %w", v.Origin, quoteName(v), err)
			}
			continue
		}
		err := d.checkScope(name, v.Text, d.knownListeners)
		if err != nil {
			return d.Errorf(name, "%w", err)
		}
	}
	return d.refuseOpenDefault(inUse)
}

// readByPlaceholder reports whether a value comes from a variable that a placeholder reads. Such a variable holds a
// secret, and is not meant as a setting.
func (d *Draft) readByPlaceholder(v source.Value) bool {
	return v.IsVariable() && slices.ContainsFunc(slices.Collect(maps.Values(d.written)), func(written string) bool {
		return strings.Contains(written, ":"+v.Origin[1:]+"}")
	})
}

// findListeners lists the node's own listeners, and those that its settings show other nodes to have.
// Nodes often share one file.
func (d *Draft) findListeners() []string {
	known := slices.AppendSeq(slices.Clone(d.controllerNames), maps.Keys(d.Security.Protocols))
	for name, protocol := range d.protocols {
		// Maps often list SSL:SSL although no listener has that name. If a listener of another name has that protocol,
		// listener.name.ssl is taken for a mistake: the user has written the protocol in place of the name.
		mistaken := name == protocol && slices.ContainsFunc(d.Listeners, func(l Listener) bool {
			return d.Security.Protocols[l.Name].String() == protocol
		})
		if !d.IsBroker || d.isSet(protocolMap) && !mistaken {
			known = append(known, name)
		}
	}
	if !d.IsBroker && d.isSet(interBrokerListener) {
		known = append(known, strings.ToUpper(d.static[interBrokerListener]))
	}
	return known
}

// refuseOpenDefault refuses settings for client certificates or logins on a broker whose listener is PLAINTEXT only by
// default. A user who has named the listeners is taken to know that they are open.
func (d *Draft) refuseOpenDefault(inUse Protocol) error {
	switch {
	case !d.IsBroker || d.isSet(listeners) && !d.unnamed:
	case !inUse.TLS && strings.EqualFold(d.static[clientAuth], string(RequiredClientAuth)):
		return d.Errorf(clientAuth, "asks for certificates, but %s has no listener that uses TLS: make one SSL", d.Cite(listeners))
	case !inUse.SASL && d.static[EnabledMechanisms] != "":
		return d.Errorf(EnabledMechanisms, "asks for logins, but %s has no listener that does: make one SASL_PLAINTEXT or SASL_SSL",
			d.Cite(listeners))
	}
	return nil
}

// checkScope refuses a security setting under a listener's prefix that none of the listeners would
// read. The error lacks a subject.
func (n *Node) checkScope(name, value string, listeners []string) error {
	row := listenerRow(name)
	if row == nil || !isSecuritySetting(row.family[1]) {
		return nil
	}
	base := plainSetting(row.family[1])
	if base.hasEffect() && !base.perListener {
		return fmt.Errorf("cannot be set for one listener: set %s", base.name)
	}
	scope := source.Dotted(strings.TrimSuffix(strings.TrimPrefix(name, listenerPrefix), "."+base.name))
	listeners = slices.Compact(slices.Sorted(slices.Values(listeners)))
	problem := fmt.Errorf("is for a listener that does not exist: name one of %s, or remove it", strings.Join(listeners, ", "))
	for _, listener := range listeners {
		mechanism, extends := strings.CutPrefix(scope, source.Dotted(listener)+".")
		protocol, own := n.Security.Protocols[listener]
		switch {
		case scope == source.Dotted(listener) && own && !protocol.TLS && base.name == clientAuth && isRequired(value):
			return fmt.Errorf("asks for certificates, but listener %s is %v: give it TLS in %s", listener, protocol, protocolMap)
		case scope == source.Dotted(listener), extends && slices.Contains(mechanismsReading(base.name), mechanism):
			return nil
		case extends && len(mechanismsReading(base.name)) == 0:
			problem = fmt.Errorf("is for a listener that does not exist, and %s cannot be set for one mechanism: name one of %s",
				base.name, strings.Join(listeners, ", "))
		case extends:
			problem = fmt.Errorf("is for a listener or a mechanism that does not exist: name one of %s, and after it one of %s",
				strings.Join(listeners, ", "), strings.ReplaceAll(strings.Join(mechanismsReading(base.name), ", "), ".", "-"))
		}
	}
	return problem
}

func isRequired(value string) bool {
	return strings.EqualFold(strings.TrimSpace(value), string(RequiredClientAuth))
}

// mechanismsReading lists the mechanisms that may have a value of their own for a setting, in dotted form.
func mechanismsReading(name string) (mechanisms []string) {
	switch {
	case strings.HasPrefix(name, "sasl.oauthbearer."):
		return []string{source.Dotted(OAuthBearer)}
	case name == EnabledMechanisms || strings.HasPrefix(name, "sasl.mechanism."):
	case name == reauthInterval || strings.HasPrefix(name, "sasl."):
		for _, mechanism := range Mechanisms() {
			mechanisms = append(mechanisms, source.Dotted(mechanism))
		}
	}
	return mechanisms
}

// checkStoredName refuses to store a security setting under a name that no broker reads.
func checkStoredName(name, value string) error {
	if brokerSetting(name) != nil {
		return nil
	}
	err := checkUnknown(name, value, Protocol{TLS: true, SASL: true})
	if err != nil {
		return fmt.Errorf("%s %w", source.Quote(name), err)
	}
	return nil
}

// CheckDefaultListener refuses a default for all brokers that is for a listener of which the node's settings know nothing.
func (n *Node) CheckDefaultListener(name, value string) error {
	return n.CheckListeners([]Alteration{{Name: name, Value: &value}}, n.knownListeners)
}

// CheckListeners refuses to store a security setting that no listener would read. If the alterations
// are not for this broker alone, others lists the listeners that the other brokers have.
func (n *Node) CheckListeners(alterations []Alteration, others []string) error {
	listeners, checker := slices.AppendSeq(slices.Clone(others), maps.Keys(n.Security.Protocols)), n
	if others != nil {
		checker = new(Node) // the protocols of the others' listeners are not known here
	}
	hasSSL := slices.ContainsFunc(slices.Collect(maps.Values(n.Security.Protocols)), func(p Protocol) bool { return p.TLS && !p.SASL })
	for _, a := range alterations {
		if a.Value == nil || a.Op == kmsg.IncrementalAlterConfigOpDelete {
			continue
		}
		err := checker.checkScope(a.Name, *a.Value, listeners)
		if others == nil && a.Name == clientAuth && isRequired(*a.Value) && !hasSSL {
			err = errors.New("applies only to SSL listeners, and this broker has none: for one with SASL_SSL, set " +
				listenerPrefix + "LISTENER." + clientAuth)
		}
		if err != nil {
			return fmt.Errorf("%s %w", source.Quote(a.Name), err)
		}
	}
	return nil
}
