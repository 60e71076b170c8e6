package security

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/security/sasl"
)

const shareSecret = "give every node the same cluster.secret"

// resolvePeerTrust works out how the nodes of a secured cluster know each other, and refuses to leave
// the way to pose as one open beyond loopback.
func resolvePeerTrust(d *config.Draft) error {
	s := &d.Security
	switch {
	case !s.Secured() && len(d.UserSettings()) == 0: // a node that is only a controller has no listener for its users
		return nil
	case s.Secret != "":
		warnOfClearQuorum(d)
		return nil
	case !d.IsNetworked():
		s.Secret = rand.Text() // all nodes are in this process
		return nil
	case s.QuorumListener == "" && len(d.UserSettings()) > 0 && d.VotersOnLoopback() && !d.ExposesReplication():
		// This secret is enough to try several processes on one machine, although anybody who knows every password can
		// compute it.
		for _, name := range d.UserSettings() {
			s.Secret += fmt.Sprintf("%q%q", name, strings.TrimSpace(d.Given[name].Text))
		}
		d.Warnf("the nodes know each other by their users' passwords, so all need the same users: set cluster.secret to be free of that")
		return nil
	}

	// If the quorum's listener has neither TLS nor SASL, the voters may have no security settings at all. They then
	// have not checked their own addresses, so this node checks them.
	plain := s.Protocols[s.QuorumListener] == config.Protocol{}
	exposed := d.ExposesQuorum() || plain && !d.VotersOnLoopback()
	s.ReliesOnLoopback = plain && !d.MappedToPlaintext(s.QuorumListener)
	if err := checkPeerListener(d, s.QuorumListener, "the quorum's listener", "a voter", exposed); err != nil {
		return err
	}
	if !d.IsBroker {
		return nil
	}
	return checkPeerListener(d, d.InterBrokerListener, "the inter-broker listener "+d.InterBrokerListener, "a follower",
		d.ExposesReplication())
}

// checkPeerListener checks one listener that nodes dial, in a cluster without a secret.
func checkPeerListener(d *config.Draft, listener, what, role string, exposed bool) error {
	p := d.Security.Protocols[listener]
	if _, ok := sasl.ListenerOf(&d.Node, listener).Login(); p.SASL && !ok {
		problem := fmt.Errorf("%s requires SASL, but this node has no login of its own: %s, "+
			"or put a username and password into that listener's JAAS entry", what, shareSecret)
		if alone := len(d.QuorumAddrs()) == 1 && d.QuorumAddr != ""; !alone || exposed && !p.Authenticates {
			return problem
		}
		d.Warnf("no other node can join, as %v", problem)
	}
	switch {
	case p.Authenticates || !exposed:
	case d.MappedToPlaintext(listener):
		d.Warnf("%s is PLAINTEXT, so anybody who reaches it can pose as %s: keep it off untrusted networks, or %s", what, role, shareSecret)
	default:
		return config.OpenListenerError(listener, what, role)
	}
	return nil
}

func warnOfClearQuorum(d *config.Draft) {
	s := &d.Security
	if s.QuorumListener == "" && d.ExposesQuorum() && s.InUse().TLS {
		d.Warnf("the quorum's traffic is not encrypted: name a listener in controller.listener.names, " +
			"and map it to SSL in listener.security.protocol.map")
	}
}
