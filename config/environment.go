package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

const loopbackHost = "127.0.0.1"

// tlsOptions are the JVM options with which Kafka would refuse some TLS clients. Ignoring them would let those clients
// in.
var tlsOptions = []string{"-Dcom.sun.net.ssl.checkRevocation", "-Djdk.tls.server.protocols", "-Djdk.tls.server.cipherSuites"}

// AdaptToEnvironment adapts a loaded node to running inside or outside a container. It refuses variables
// that ask for a protection which the node would not give.
func (n *Node) AdaptToEnvironment(e source.Environment) (warnings []string, err error) {
	inUse := n.Security.InUse()
	allowed := e.Get(source.AllowPlaintext)
	if allowed != "" && isOff(allowed) && n.IsBroker && !inUse.TLS && !inUse.SASL {
		return nil, fmt.Errorf("$%s forbids a broker that has neither TLS nor SASL: give a listener one of them, or set it to yes",
			source.AllowPlaintext)
	}
	for option := range strings.FieldsSeq(e.Get("KAFKA_OPTS")) {
		name, value, _ := strings.Cut(strings.Trim(option, `"'`), "=")
		if inUse.TLS && slices.Contains(tlsOptions, name) && !isOff(value) {
			return nil, fmt.Errorf("$KAFKA_OPTS has %s, which kserve cannot honour: remove it; "+
				"kserve checks no revocation, and takes %s and %s",
				name, EnabledProtocols, CipherSuites)
		}
	}
	if e.InContainer {
		n.moveIntoContainer()
		return nil, nil
	}
	return n.confineToLoopback(e)
}

// ImpliedListeners returns the listeners that follow from the variables for the advertised addresses or the port.
// Pass them to [Load] first, so that they count only if no source gives listeners. In a container they bind all
// interfaces, as in the images, and elsewhere only loopback. The given values may define providers that a variable uses.
func ImpliedListeners(e source.Environment, given []source.Value) []source.Value {
	providers, _ := source.NewProviders(given) // Load reports what is wrong with them
	return impliedListeners(e, providers)
}

func impliedListeners(e source.Environment, providers source.Providers) []source.Value {
	for _, variable := range []string{"KAFKA_CFG_ADVERTISED_LISTENERS", "KAFKA_ADVERTISED_LISTENERS"} {
		// The errors are dropped here, because Load reports them for advertised.listeners.
		list, _ := providers.Fill(e.Get(variable))
		advertised, _ := parseListeners(parsed{text: list})
		for i := range advertised {
			advertised[i].Host = impliedHost(e, advertised[i].Host)
		}
		if len(advertised) > 0 {
			return []source.Value{{Name: listeners, Text: strings.Join(listenerStrings(advertised), ","), Origin: "$" + variable}}
		}
	}
	host, port := e.Get(source.AdvertisedHost), e.Get(source.PlainPort)
	// Anything but a number is dropped: Kubernetes sets the variable to a URL.
	if strings.Trim(port, "0123456789") != "" {
		port = ""
	}
	switch {
	case host == "" && port == "":
		return nil
	case host == "":
		return []source.Value{{Name: listeners, Text: net.JoinHostPort(impliedHost(e, "localhost"), port), Origin: "$" + source.PlainPort}}
	}
	port = cmp.Or(port, "9092")
	const origin = "$" + source.AdvertisedHost
	return []source.Value{
		{Name: listeners, Text: net.JoinHostPort(impliedHost(e, host), port), Origin: origin},
		{Name: advertisedListeners, Text: net.JoinHostPort(host, cmp.Or(e.Get(source.AdvertisedPort), port)), Origin: origin},
	}
}

func impliedHost(e source.Environment, advertised string) string {
	switch {
	case e.InContainer:
		return ""
	case isLoopback(advertised) && !strings.EqualFold(advertised, "localhost"):
		return advertised
	}
	return loopbackHost
}

// confineToLoopback keeps variables from opening a port beyond loopback outside a container, unless they list that
// port as a listener.
func (n *Node) confineToLoopback(e source.Environment) (warnings []string, err error) {
	const remedy = "name the address in --listen or KAFKA_LISTENERS"
	implied := impliedListeners(e, n.providers)
	if len(implied) > 0 && n.variableOf(listeners) == implied[0].Origin && implied[0].Origin != "$"+source.PlainPort {
		for i, a := range n.Advertised {
			if !isLoopback(a.Host) {
				warnings = append(warnings, fmt.Sprintf("listener %s binds only %s, although %s advertises another host: to open it, %s",
					a.Name, n.Listeners[i].Addr(), implied[0].Origin, remedy))
			}
		}
	}

	variable := n.variableOf(quorumVoters)
	host, port, votes := splitAddr(n.QuorumAddr)
	covers := func(l Listener) bool { return l.Host == host || isWildcard(l.Host) }
	listed := n.quorumListener != "" || slices.ContainsFunc(n.Listeners, covers)
	switch {
	case variable == "" || !votes || isLoopback(host) || listed:
	case len(n.Voters) > 1 || !n.IsBroker:
		return nil, fmt.Errorf("%s would have this voter bind %s, where it has no listener: give the voters with --voters or in a file, "+
			"or list a controller listener in %s", variable, n.QuorumAddr, listeners)
	default:
		n.QuorumAddr = Listener{Host: loopbackHost, Port: port}.Addr()
		warnings = append(warnings, fmt.Sprintf("the quorum binds only %s, although %s names another host: to open it, "+
			"give the voters with --voters or in a file", n.QuorumAddr, variable))
	}
	return warnings, nil
}

// variableOf returns $VARIABLE if a setting came from one, and otherwise "".
func (n *Node) variableOf(name string) string {
	for _, v := range n.FromEnvironment {
		if v.Setting == name {
			return v.Variable
		}
	}
	return ""
}
