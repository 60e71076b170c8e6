package security

import (
	"crypto/x509"
	"net"
	"net/netip"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// resemblance is how much a client's login or certificate resembles a node's.
type resemblance int8

const (
	noResemblance resemblance = iota
	onNodeHost                // its certificate is valid for the host of a voter or of a broker
	sameUser                  // it is this node's own user
)

// AuthorizesNodes reports whether the ACLs decide who is a node.
func (g *NodeGuard) AuthorizesNodes() bool { return g.settings.Authorizer && g.settings.Secret == "" }

// identity decides whether a client that has not proved the cluster secret may act as a node.
func (g *listenerGuard) identity(principal string, host netip.Addr, like resemblance) protocol.Identity {
	id := protocol.Identity{Principal: principal}
	// A listener that authenticates nobody cannot tell a node from a client. Load has warned about that, unless the
	// listener is on loopback.
	if !g.Authenticates {
		like = sameUser
	}
	switch s := g.settings; {
	case !s.Secured():
		id.MayReplicate = true
	case s.Secret != "" || !g.servesNodes():
	case s.Authorizer:
		id.MayReplicate = true
		id.CheckNodeRights = func() error {
			image := g.opts.Image()
			// A matching host counts only once the ACLs are known. Without metadata the cluster seems to have no ACLs,
			// and an application may run on a node's host.
			resembles := like == sameUser || like == onNodeHost && !image.Blank()
			return g.ACLs.CheckNode(image, principal, host, resembles)
		}
	default:
		id.MayReplicate = like != noResemblance || g.ACLs.IsSuperUser(principal)
	}
	return id
}

// servesNodes reports whether other nodes dial this listener.
func (g *listenerGuard) servesNodes() bool {
	return g.name == g.settings.QuorumListener || g.name == g.opts.Config.InterBrokerListener
}

// resemblanceOf returns how much a client's certificate, which maps to the given user, resembles a node's.
func (g *listenerGuard) resemblanceOf(user string, certificate *x509.Certificate) resemblance {
	validFor := func(addr string) bool {
		host, _, _ := net.SplitHostPort(addr)
		return certificate.VerifyHostname(host) == nil
	}
	switch {
	case user == g.certs.OwnUser():
		return sameUser
	case slices.ContainsFunc(g.opts.Config.QuorumAddrs(), validFor),
		slices.ContainsFunc(g.opts.Image().Controllers.Nodes, func(c metadata.Controller) bool { return validFor(c.Addr) }),
		slices.ContainsFunc(g.opts.Image().Brokers(), func(b *metadata.Broker) bool { return validFor(b.PeerAddr()) }):
		return onNodeHost
	}
	return noResemblance
}
