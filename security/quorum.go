package security

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/sasl"
)

// If a link of the quorum needs a login, the login comes first. Each of its frames is a mark byte, a uint16 length and
// that many bytes. The dialler names the mechanism and then sends tokens, and the voter answers each token. A login
// holds for the life of its link.
const (
	markMechanism = 0x80 + iota // beyond the quorum's own kinds of frame
	markToken
	markRefusal // with the reason
)

// linkLoginTimeout keeps a peer that sends nothing from holding one of the voter's connections.
const linkLoginTimeout = 5 * time.Second

// AdmitNode runs the TLS handshake and the login on a connection to this voter. If the other end may not act as a
// node, it logs why and returns nil. If ACLs decide who is a node, it also returns checkRights, which the caller must
// repeat because ACLs change.
func (g *NodeGuard) AdmitNode(ctx context.Context, socket net.Conn) (_ net.Conn, checkRights func() error) {
	ctx, cancel := context.WithTimeout(ctx, linkLoginTimeout)
	defer cancel()
	listener := g.listeners[g.settings.QuorumListener]
	c := &protocol.Call{
		Listener: listener.name, Local: socket.LocalAddr(), Remote: socket.RemoteAddr(), Host: protocol.HostOf(socket.RemoteAddr()),
	}
	stream, err := listener.identify(ctx, socket, c)
	if err == nil && (listener.SASL || g.settings.Secret != "") {
		err = interruptible(ctx, stream, func() error { return listener.checkLinkLogin(ctx, stream, c) })
	}
	switch {
	case err != nil || c.MayReplicate:
	case g.settings.Secret != "":
		err = fmt.Errorf("%q is not known as a node: give every node the same cluster.secret", c.Principal)
	default:
		err = fmt.Errorf("%q is not known as a node: list it in super.users, or give every node the same cluster.secret", c.Principal)
	}
	if err != nil {
		if !errors.Is(err, io.EOF) && !errors.Is(ctx.Err(), context.Canceled) {
			g.warnings.Warn(c.Host.String(), "refusing a link of the metadata quorum", slog.String("remote", c.Remote.String()),
				slog.String("cause", err.Error()))
		}
		return nil, nil
	}
	if encrypted, ok := stream.(*tls.Conn); ok {
		stream = noCloseNotifyConn{encrypted, socket}
	}
	return stream, c.CheckNodeRights
}

func (g *listenerGuard) checkLinkLogin(ctx context.Context, stream net.Conn, c *protocol.Call) error {
	mechanism, err := readMarked(stream, markMechanism)
	if err != nil {
		return err
	}
	exchange := g.Begin(string(mechanism))
	for {
		token, err := readMarked(stream, markToken)
		if err != nil {
			return err
		}
		if exchange == nil {
			_ = writeMarked(stream, markRefusal, []byte(errNotOffered.Error())) // the link ends either way
			return fmt.Errorf("the mechanism %.40q is not offered: give every node the same security settings", mechanism)
		}
		answer, grant, err := exchange.Step(ctx, c, token)
		if refused, ok := errors.AsType[*protocol.LoginError](err); ok {
			_ = writeMarked(stream, markRefusal, []byte(refused.Message)) // the link ends either way
		}
		if err == nil {
			err = writeMarked(stream, markToken, answer)
		}
		if err != nil {
			return err
		}
		if grant != nil {
			c.Identity = grant.Identity
			return nil
		}
	}
}

func loginToVoter(ctx context.Context, stream net.Conn, client sasl.Client) (time.Duration, error) {
	return 0, interruptible(ctx, stream, func() error {
		if err := writeMarked(stream, markMechanism, []byte(client.Mechanism())); err != nil {
			return err
		}
		return exchangeTokens(client, func(token []byte) ([]byte, error) {
			if err := writeMarked(stream, markToken, token); err != nil {
				return nil, err
			}
			return readMarked(stream, markToken)
		})
	})
}

// interruptible runs an exchange on a connection, and breaks the connection if the context ends first.
func interruptible(ctx context.Context, stream net.Conn, exchange func() error) error {
	broken := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = stream.SetDeadline(time.Unix(1, 0)) // It fails only if the connection is closed.
		close(broken)
	})
	err := exchange()
	if !stop() {
		<-broken
		return errors.New("the login took too long")
	}
	return err
}

func writeMarked(w io.Writer, mark byte, body []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint16([]byte{mark}, uint16(len(body))), body...))
	return err
}

func readMarked(r io.Reader, want byte) ([]byte, error) {
	var head [3]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	if head[0] != want && head[0] != markRefusal {
		return nil, errors.New("the other end does not log in as a node: " +
			"give every node the same security settings, and clients the broker's port")
	}
	body := make([]byte, binary.BigEndian.Uint16(head[1:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	if head[0] == markRefusal {
		return nil, fmt.Errorf("%.200q", body)
	}
	return body, nil
}
