package security

import (
	"context"
	"errors"
	"fmt"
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
	like := noResemblance
	if g.account != nil && session.User == g.account.User() {
		like = sameUser
	}
	grant := &protocol.Grant{
		Identity: g.identity(principal(session.User), c.Host, like), Lifetime: g.opts.Config.LoginLifetime(g.name, e.mechanism),
	}
	if left := time.Until(session.Expires); !session.Expires.IsZero() && (grant.Lifetime == 0 || left < grant.Lifetime) {
		grant.Lifetime = max(left, time.Millisecond) // a token within the clock skew may have none left
	}
	return answer, grant, nil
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
