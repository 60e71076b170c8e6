package security

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol"
)

// Admit implements [protocol.Authenticator].
func (g *gate) Admit(ctx context.Context, socket net.Conn, c *protocol.Call) (net.Conn, func(), error) {
	delay, leave, err := g.connections.Admit(g.name, c.Host)
	if err != nil {
		return nil, nil, err
	}
	sleep(ctx, delay)
	stream, err := g.identify(ctx, socket, c)
	if err != nil {
		leave()
		return nil, nil, err
	}
	return stream, leave, nil
}

// identify runs the TLS handshake, if there is one, and sets who the client is short of a login.
func (g *gate) identify(ctx context.Context, socket net.Conn, c *protocol.Call) (net.Conn, error) {
	c.Identity = protocol.Identity{Principal: protocol.Anonymous}
	if !g.TLS {
		c.MayReplicate = !g.SASL && g.mayReplicate(c, false)
		return socket, nil
	}
	stream := tls.Server(socket, g.certs.Server())
	if err := stream.HandshakeContext(ctx); err != nil {
		return nil, explainHandshake(err)
	}
	state := stream.ConnectionState()
	if c.ServerName = state.ServerName; g.SASL {
		return stream, nil
	}
	user, err := g.certs.User(state)
	switch {
	case err != nil && g.hearsSecret(): // rules that are meant for clients need not fit a node
		c.Identity = protocol.Identity{Nameless: err}
		return stream, nil
	case err != nil:
		return nil, err
	case user != "":
		c.Principal = principal(user)
	}
	c.MayReplicate = g.mayReplicate(c, user != "" && (user == g.certs.OwnUser() || g.namesNode(state)))
	return stream, nil
}

func principal(user string) string { return "User:" + user }

// mayReplicate decides whether a client that has not proved the cluster secret may act as a node.
// Alike says that its login or certificate is one that nodes have.
func (g *gate) mayReplicate(c *protocol.Call, alike bool) bool {
	s, quorum := g.settings, g.name == g.settings.QuorumListener
	switch {
	case !s.Secured():
		return true
	case s.Secret != "", !quorum && g.name != g.opts.Config.InterBrokerListener:
		return false
	case alike, !g.Proves: // the start has warned of the latter, unless it is on loopback
		return true
	case !quorum && s.Authorizer && !s.AllowIfNoACL:
		return true // each such request needs ClusterAction, which may be granted after this login
	}
	return g.ACLs.Trusts(g.opts.Image(), c)
}

// namesNode reports whether a client's certificate is valid for the host of a voter or of a broker.
// Its holder could stand in for that node as a server anyway.
func (g *gate) namesNode(state tls.ConnectionState) bool {
	validFor := func(addr string) bool {
		host, _, _ := net.SplitHostPort(addr)
		return state.PeerCertificates[0].VerifyHostname(host) == nil
	}
	return slices.ContainsFunc(g.opts.Config.Voters, func(v config.Voter) bool { return validFor(v.Addr) }) ||
		slices.ContainsFunc(g.opts.Image().Brokers(), func(b *metadata.Broker) bool { return validFor(b.PeerAddr()) })
}

// explainHandshake says what a failed TLS handshake most likely means, and what to do.
func explainHandshake(err error) error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the client does not speak TLS, but this listener requires it: set its security.protocol to SSL or SASL_SSL")
	}
	// OpenSSL sends its objection to a certificate in the clear, which reads as a damaged record.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Err.Error() == "tls: bad record MAC") {
		return fmt.Errorf("the client ended the TLS handshake (%w): check that it trusts this broker's CA, and dials a name in its certificate", op.Err)
	}
	return fmt.Errorf("the TLS handshake failed: %w", err)
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
