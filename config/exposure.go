package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// ExposesQuorum reports whether the node is a voter that is bound beyond loopback.
func (n *Node) ExposesQuorum() bool {
	host, _, _ := splitAddr(n.QuorumAddr)
	return n.QuorumAddr != "" && !isLoopback(host)
}

// OpenListenerError is the error with which a secured node refuses a listener through which anybody could pose as a
// node. The message calls the listener what, and the node that could be impersonated role.
func OpenListenerError(listener, what, role string) error {
	accept := "map that listener"
	if listener == "" {
		accept = "name that listener in " + controllerListeners + " and map it"
	}
	return fmt.Errorf("this cluster is secured, but anybody who reaches %s could pose as %s: give every node the same %s, "+
		"or require SASL or client certificates there; to accept the risk, %s to PLAINTEXT in %s",
		what, role, clusterSecret, accept, protocolMap)
}

// MappedToPlaintext reports whether the user has explicitly made a listener PLAINTEXT, rather than left it so by
// default.
func (d *Draft) MappedToPlaintext(listener string) bool {
	spelledOut := listener == plaintext && d.isSet(listeners) && !d.unnamed
	return d.protocols[listener] == plaintext && (d.isSet(protocolMap) || spelledOut)
}

// VotersOnLoopback reports whether every voter that the settings name has a loopback address.
func (n *Node) VotersOnLoopback() bool {
	return !slices.ContainsFunc(n.QuorumAddrs(), func(addr string) bool {
		host, _, _ := splitAddr(addr)
		return !isLoopback(host)
	})
}

// ExposesReplication reports whether the node is a broker whose inter-broker listener is bound beyond loopback.
func (n *Node) ExposesReplication() bool {
	return slices.ContainsFunc(n.Listeners, func(l Listener) bool { return l.Name == n.InterBrokerListener && !isLoopback(l.Host) })
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
