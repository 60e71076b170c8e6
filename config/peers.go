package config

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const shareSecret = "give every node the same " + clusterSecret

// settlePeers works out how the nodes of a secured cluster know each other, and refuses to leave
// the way to pose as one open beyond loopback.
func (d *draft) settlePeers() error {
	s := &d.Security
	switch {
	case !s.Secured() && len(d.userSettings()) == 0: // a node that is only a controller has no listener for its users
		return nil
	case s.Secret != "":
		d.warnOfClearQuorum()
		return nil
	case len(d.Voters) == 0:
		s.Secret = rand.Text() // all nodes are in this process
		return nil
	case s.QuorumListener == "" && len(d.userSettings()) > 0 && d.peersOnLoopback():
		// Enough for trying several processes on one machine, though whoever knows every password can tell it.
		for _, name := range d.userSettings() {
			s.Secret += fmt.Sprintf("%q%q", name, d.static[name])
		}
		d.warnf("the nodes know each other by their users' passwords, so all need the same users: set %s to be free of that", clusterSecret)
		return nil
	}

	// A voter that takes links without TLS or a login may have no security settings, and then has checked nothing itself.
	plain := s.Protocols[s.QuorumListener] == Protocol{}
	exposed := d.ExposesQuorum() || plain && !d.votersOnLoopback()
	s.ReliesOnLoopback = plain && !d.mappedToPlaintext(s.QuorumListener)
	if err := d.checkDoor(s.QuorumListener, "the quorum's listener", "a voter", exposed); err != nil {
		return err
	}
	if !d.IsBroker {
		return nil
	}
	l := d.Listeners[findListener(d.Listeners, d.InterBrokerListener)]
	return d.checkDoor(l.Name, "the inter-broker listener "+l.Name, "a follower", !isLoopback(l.Host))
}

// ExposesQuorum reports whether the node is a voter that is bound beyond loopback.
func (n *Node) ExposesQuorum() bool {
	host, _, _ := splitAddr(n.QuorumAddr)
	return n.QuorumAddr != "" && !isLoopback(host)
}

// checkDoor checks one listener that nodes dial, in a cluster without a secret.
func (d *draft) checkDoor(listener, what, role string, exposed bool) error {
	p := d.Security.Protocols[listener]
	if _, ok := d.Login(listener); p.SASL && !ok {
		problem := fmt.Errorf("%s requires SASL, but this node has no login of its own: %s, "+
			"or put a username and password into that listener's JAAS entry", what, shareSecret)
		if alone := len(d.Voters) == 1 && d.QuorumAddr != ""; !alone || exposed && !p.Proves {
			return problem
		}
		d.warnf("no other node can join, as %v", problem)
	}
	switch {
	case p.Proves || !exposed:
	case d.mappedToPlaintext(listener):
		d.warnf("%s is PLAINTEXT, so anybody who reaches it can pose as %s: keep it off untrusted networks, or %s", what, role, shareSecret)
	default:
		return OpenListenerError(listener, what, role)
	}
	return nil
}

// OpenListenerError is the refusal of a secured node to use a listener through which anybody could pose as a node.
func OpenListenerError(listener, what, role string) error {
	accept := "map that listener"
	if listener == "" {
		accept = "name that listener in " + controllerListeners + " and map it"
	}
	return fmt.Errorf("this cluster is secured, but anybody who reaches %s could pose as %s: %s, "+
		"or require SASL or client certificates there; to accept the risk, %s to PLAINTEXT in %s",
		what, role, shareSecret, accept, protocolMap)
}

// mappedToPlaintext reports whether the user has said in so many words that a listener is open.
func (d *draft) mappedToPlaintext(listener string) bool {
	spelledOut := listener == plaintext && d.isSet(listeners) && !d.unnamed
	return d.protocols[listener] == plaintext && (d.isSet(protocolMap) || spelledOut)
}

func (d *draft) votersOnLoopback() bool {
	return !slices.ContainsFunc(d.Voters, func(v Voter) bool {
		host, _, _ := splitAddr(v.Addr)
		return !isLoopback(host)
	})
}

func (d *draft) peersOnLoopback() bool {
	return d.votersOnLoopback() &&
		!slices.ContainsFunc(d.Listeners, func(l Listener) bool { return l.Name == d.InterBrokerListener && !isLoopback(l.Host) })
}

func (d *draft) warnOfClearQuorum() {
	s := &d.Security
	if s.QuorumListener == "" && d.ExposesQuorum() && s.has(func(p Protocol) bool { return p.TLS }) {
		d.warnf("the quorum's traffic is not encrypted: name a listener in %s, and map it to SSL in %s", controllerListeners, protocolMap)
	}
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
