package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

const loopbackHost = "127.0.0.1"

// Implied returns the listeners that follow from the advertised addresses or the port, for where no source gives
// any. In a container they bind all interfaces, as in the images, and elsewhere only loopback.
func (e Environment) Implied(providers Providers) []Value {
	for _, variable := range []string{"KAFKA_CFG_ADVERTISED_LISTENERS", "KAFKA_ADVERTISED_LISTENERS"} {
		// Load reports a list that cannot be read.
		list, _ := providers.Fill(e.variables[variable])
		advertised, _ := parseListeners(parsed{items: splitList(list)})
		for i := range advertised {
			advertised[i].Host = e.impliedHost(advertised[i].Host)
		}
		if len(advertised) > 0 {
			return []Value{{listeners, strings.Join(listenerStrings(advertised), ","), "$" + variable}}
		}
	}
	host, port := e.variables[advertisedHost], e.variables[plainPort]
	// Anything but a number is dropped: Kubernetes sets the variable to a URL.
	if strings.Trim(port, "0123456789") != "" {
		port = ""
	}
	switch {
	case host == "" && port == "":
		return nil
	case host == "":
		return []Value{{listeners, net.JoinHostPort(e.impliedHost("localhost"), port), "$" + plainPort}}
	}
	port = cmp.Or(port, "9092")
	return []Value{
		{listeners, net.JoinHostPort(e.impliedHost(host), port), "$" + advertisedHost},
		{advertisedListeners, net.JoinHostPort(host, cmp.Or(e.variables[advertisedPort], port)), "$" + advertisedHost},
	}
}

func (e Environment) impliedHost(advertised string) string {
	switch {
	case e.InContainer:
		return ""
	case isLoopback(advertised) && !strings.EqualFold(advertised, "localhost"):
		return advertised
	}
	return loopbackHost
}

// confine keeps the variables from opening a port outside a container, unless they list it as a listener.
func (e Environment) confine(n *Node) (warnings []string, err error) {
	const remedy = "name the address in --listen or KAFKA_LISTENERS"
	implied := e.Implied(n.providers)
	if len(implied) > 0 && n.variableOf(listeners) == implied[0].Origin && implied[0].Origin != "$"+plainPort {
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
