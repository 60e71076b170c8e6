package security

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/kserve-broker/kserve/protocol"
)

// nodeMechanism is the SASL mechanism by which two nodes prove the cluster secret to each other
// without sending it:
//
//	dialler: its nonce                 listener: its nonce
//	dialler: its proof over both       listener: its proof over both
//
// The dialler proves first, so a stranger who dials gets no proof from which to guess the secret.
const nodeMechanism = "KSERVE-NODE"

const (
	nodePrincipal = "Node:kserve" // no login or certificate can map to it
	nonceBytes    = 32

	diallerRole, listenerRole = "dialler", "listener"
)

var errOtherSecret = errors.New("the other node has another cluster.secret: give every node the same")

// acceptsSecret reports whether a peer may prove the cluster secret on this listener. Only the listeners that nodes dial
// allow it, because a secret that was derived from users' passwords is too weak to expose on the clients' listeners.
func (g *listenerGuard) acceptsSecret() bool {
	return g.settings.Secret != "" && g.servesNodes()
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return nonce
}

func prove(secret, role string, nonces []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(role))
	mac.Write(nonces)
	return mac.Sum(nil)
}

// nodeExchange is the listener's end.
type nodeExchange struct {
	listener *listenerGuard
	nonces   []byte
}

func (e *nodeExchange) Step(ctx context.Context, _ *protocol.Call, token []byte) ([]byte, *protocol.Grant, error) {
	secret := e.listener.settings.Secret
	switch {
	case e.nonces == nil && len(token) == nonceBytes:
		e.nonces = slices.Concat(token, newNonce())
		return e.nonces[nonceBytes:], nil, nil
	case e.nonces != nil && hmac.Equal(token, prove(secret, diallerRole, e.nonces)):
		node := protocol.Identity{Principal: nodePrincipal, Node: true, MayReplicate: true}
		return prove(secret, listenerRole, e.nonces), &protocol.Grant{Identity: node}, nil
	}
	sleep(ctx, e.listener.settings.FailedLoginDelay)
	return nil, nil, &protocol.LoginError{Message: errOtherSecret.Error(), Cause: errOtherSecret}
}

func (*nodeExchange) Abandoned() error { return nil }

// nodeClient is the dialler's end.
type nodeClient struct {
	secret string
	nonces []byte
}

func (*nodeClient) Mechanism() string { return nodeMechanism }

func (c *nodeClient) Step(answer []byte) (token []byte, done bool, err error) {
	switch {
	case c.nonces == nil:
		c.nonces = newNonce()
		return c.nonces, false, nil
	case len(c.nonces) == nonceBytes && len(answer) == nonceBytes:
		c.nonces = slices.Concat(c.nonces, answer)
		return prove(c.secret, diallerRole, c.nonces), false, nil
	case len(c.nonces) > nonceBytes && hmac.Equal(answer, prove(c.secret, listenerRole, c.nonces)):
		return nil, true, nil
	}
	return nil, false, errOtherSecret
}
