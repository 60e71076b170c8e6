package security

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/kserve-broker/kserve/protocol"
)

// Admit implements [protocol.Authenticator].
func (g *listenerGuard) Admit(ctx context.Context, socket net.Conn, c *protocol.Call) (net.Conn, func(), error) {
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

// identify runs the TLS handshake, if the listener has TLS, and sets the identity that the client has before any SASL
// login.
func (g *listenerGuard) identify(ctx context.Context, socket net.Conn, c *protocol.Call) (net.Conn, error) {
	c.Identity = protocol.Identity{Principal: protocol.Anonymous}
	if !g.TLS {
		if !g.SASL {
			c.Identity = g.identity(protocol.Anonymous, c.Host, noResemblance)
		}
		return socket, nil
	}
	stream := tls.Server(socket, g.currentCerts().Server())
	if err := stream.HandshakeContext(ctx); err != nil {
		return nil, explainHandshake(err)
	}
	state := stream.ConnectionState()
	c.ServerName = state.ServerName
	if g.SASL {
		return stream, nil
	}
	user, err := g.certs.User(state)
	switch {
	case err != nil && g.acceptsSecret(): // rules that are meant for clients need not fit a node
		c.Identity = protocol.Identity{NoPrincipal: err}
		return stream, nil
	case err != nil:
		return nil, err
	case user == "":
		c.Identity = g.identity(protocol.Anonymous, c.Host, noResemblance)
	default:
		c.Identity = g.identity(principal(user), c.Host, g.resemblanceOf(user, state.PeerCertificates[0]))
	}
	return stream, nil
}

func principal(user string) string { return protocol.UserPrefix + user }

// explainHandshake says what a failed TLS handshake most likely means, and what to do.
func explainHandshake(err error) error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the client does not speak TLS, but this listener requires it: set its security.protocol to SSL or SASL_SSL")
	}
	// OpenSSL sends its alert about a certificate unencrypted, which crypto/tls reports as a damaged record.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Err.Error() == "tls: bad record MAC") {
		return fmt.Errorf("the client ended the TLS handshake (%w): "+
			"check that it trusts this broker's CA, and dials a name in its certificate", op.Err)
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
