package security

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/sasl"
)

// Mechanisms implements [protocol.Authenticator].
func (g *listenerGuard) Mechanisms() []string {
	if g.logins == nil {
		return nil
	}
	return g.logins.Mechanisms()
}

// Begin implements [protocol.Authenticator].
func (g *listenerGuard) Begin(mechanism string) protocol.Exchange {
	if mechanism == nodeMechanism && g.acceptsSecret() {
		return &nodeExchange{listener: g}
	}
	if g.logins == nil {
		return nil
	}
	if e := g.logins.Begin(mechanism); e != nil {
		return &userExchange{g, mechanism, e}
	}
	return nil
}

// userExchange turns a mechanism's outcome into an identity.
type userExchange struct {
	listener  *listenerGuard
	mechanism string
	sasl      sasl.Exchange
}

func (e *userExchange) Step(ctx context.Context, c *protocol.Call, token []byte) ([]byte, *protocol.Grant, error) {
	g := e.listener
	answer, session, err := e.sasl.Step(ctx, token)
	if err != nil {
		sleep(ctx, g.settings.FailedLoginDelay)
		if refused, ok := errors.AsType[*sasl.LoginFailure](err); ok {
			err = e.explain(refused)
		}
		return nil, nil, err
	}
	if session == nil {
		return answer, nil, nil
	}
	grant := &protocol.Grant{Identity: g.identityOf(session, c.Host), Lifetime: g.opts.Config.LoginLifetime(g.name, e.mechanism)}
	if left := time.Until(session.Expires); !session.Expires.IsZero() && (grant.Lifetime == 0 || left < grant.Lifetime) {
		grant.Lifetime = max(left, time.Millisecond) // a token within the clock skew may have none left
	}
	return answer, grant, nil
}

// identityOf returns the identity of a client that has logged in. A delegation token never makes its holder a node,
// because a link of the quorum would outlast the token.
func (g *listenerGuard) identityOf(session *sasl.Session, host netip.Addr) protocol.Identity {
	switch {
	case session.Delegated:
		return protocol.Identity{Principal: principal(session.User), Delegated: true}
	case g.account != nil && session.User == g.account.User():
		return g.identity(principal(session.User), host, sameUser)
	}
	return g.identity(principal(session.User), host, noResemblance)
}

func (e *userExchange) Abandoned() error {
	if refused := e.sasl.Abandoned(); refused != nil {
		return e.explain(refused)
	}
	return nil
}

func (e *userExchange) explain(r *sasl.LoginFailure) error {
	who := e.mechanism
	if r.User != "" {
		who = fmt.Sprintf("%s as %q", e.mechanism, r.User)
	}
	return &protocol.LoginError{Message: r.Message, User: r.User, Cause: fmt.Errorf("%s: %w", who, r)}
}
