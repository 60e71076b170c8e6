package security

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/sasl"
)

// BrokerDialer returns a dialer for the inter-broker listener of other brokers.
func (g *NodeGuard) BrokerDialer() protocol.Dialer {
	return &dialer{g.listeners[g.opts.Config.InterBrokerListener], loginToBroker}
}

// QuorumDialer returns a dialer for the voters.
func (g *NodeGuard) QuorumDialer() protocol.Dialer {
	return &dialer{g.listeners[g.settings.QuorumListener], loginToVoter}
}

// dialer returns connections on which the TLS handshake and the login are done.
type dialer struct {
	*listenerGuard
	login func(ctx context.Context, stream net.Conn, client sasl.Client) (lifetime time.Duration, err error)
}

func (d *dialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	socket, err := d.opts.Dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	stream, err := d.secure(ctx, socket, addr)
	if err != nil {
		socket.Close()
		// A timeout or a closed connection gets no warning, because a node that is starting or stopping causes both.
		if _, hungUp := errors.AsType[*net.OpError](err); ctx.Err() == nil && !hungUp && !errors.Is(err, io.EOF) {
			d.warnings.Warn(addr, "cannot connect to another node", slog.String("address", addr), slog.String("cause", err.Error()))
		}
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, protocol.HandshakeError{Err: err}
	}
	return stream, nil
}

func (d *dialer) secure(ctx context.Context, socket net.Conn, addr string) (net.Conn, error) {
	stream := socket
	host, _, _ := net.SplitHostPort(addr)
	if d.TLS {
		encrypted := tls.Client(socket, d.currentCerts().Client(host))
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("the TLS handshake failed: %w", err)
		}
		stream = noCloseNotifyConn{encrypted, socket}
	}
	switch {
	case d.settings.Secret != "":
		if _, err := d.login(ctx, stream, &nodeClient{secret: d.settings.Secret}); err != nil {
			return nil, fmt.Errorf("the login with %s failed: %w", nodeMechanism, err)
		}
	case d.account != nil:
		return d.logInWithAccount(ctx, stream, host)
	case d.SASL:
		return nil, errors.New("this node has no login of its own: give every node the same cluster.secret")
	}
	return stream, nil
}

func (d *dialer) logInWithAccount(ctx context.Context, stream net.Conn, host string) (net.Conn, error) {
	client, err := d.account.Begin(ctx, host)
	if err != nil {
		return nil, err
	}
	lifetime, err := d.login(ctx, stream, client)
	switch {
	case err != nil && !errors.Is(err, errNotOffered):
		d.account.Failed(host)
		return nil, fmt.Errorf("the login with %s failed: %w: %s", client.Mechanism(), err, d.account.Remedy())
	case err != nil:
		return nil, fmt.Errorf("the login with %s failed: %w", client.Mechanism(), err)
	case lifetime > 0:
		return &reauthenticatingConn{Conn: stream, account: d.account, host: host, due: dueAfter(lifetime)}, nil
	}
	return stream, nil
}

// noCloseNotifyConn is a TLS connection that closes without sending close_notify, because that write could block on a dead peer.
type noCloseNotifyConn struct {
	*tls.Conn
	socket net.Conn
}

func (c noCloseNotifyConn) Close() error { return c.socket.Close() }

// exchangeTokens runs a login, given a way to send a token and get the answer.
func exchangeTokens(client sasl.Client, send func(token []byte) ([]byte, error)) error {
	for answer := []byte(nil); ; {
		token, done, err := client.Step(answer)
		if done || err != nil {
			return err
		}
		answer, err = send(token)
		if err != nil {
			return err
		}
	}
}

func loginToBroker(ctx context.Context, stream net.Conn, client sasl.Client) (lifetime time.Duration, err error) {
	broker := protocol.NewClientOn(stream, protocol.PeerClientPrefix+"login")
	resp, err := broker.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: client.Mechanism()})
	if err != nil {
		return 0, err
	}
	if resp.(*kmsg.SASLHandshakeResponse).ErrorCode != 0 {
		return 0, errNotOffered
	}
	err = exchangeTokens(client, func(token []byte) ([]byte, error) {
		resp, err := broker.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token})
		if err != nil {
			return nil, err
		}
		answer := resp.(*kmsg.SASLAuthenticateResponse)
		if answer.ErrorCode != 0 && answer.ErrorMessage != nil {
			return nil, fmt.Errorf("%.200s", *answer.ErrorMessage)
		}
		lifetime = time.Duration(answer.SessionLifetimeMillis) * time.Millisecond
		return answer.SASLAuthBytes, kerr.ErrorForCode(answer.ErrorCode)
	})
	return lifetime, err
}

var errNotOffered = errors.New("the other node does not offer that mechanism: give every node the same security settings")

// reauthenticatingConn is a connection to a broker whose login expires. It re-authenticates before a request when that is due.
// This is safe because a [protocol.Client] writes each request in one Write, and only when no other is outstanding.
type reauthenticatingConn struct {
	net.Conn
	account *sasl.Account
	host    string
	due     time.Time
}

func dueAfter(lifetime time.Duration) time.Time {
	return time.Now().Add(max(lifetime*3/4, time.Second))
}

func (c *reauthenticatingConn) Write(request []byte) (int, error) {
	if !time.Now().Before(c.due) {
		if err := c.reauthenticate(); err != nil {
			return 0, fmt.Errorf("renewing the login: %w", err)
		}
	}
	return c.Conn.Write(request)
}

// reauthenticate is ended by the caller's context through the connection's deadline. A call to a KDC has its own timeout.
func (c *reauthenticatingConn) reauthenticate() error {
	client, err := c.account.Begin(context.Background(), c.host)
	if err != nil {
		return err
	}
	lifetime, err := loginToBroker(context.Background(), c.Conn, client)
	c.due = dueAfter(lifetime)
	return err
}
