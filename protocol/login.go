package protocol

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// loginTimeout is how long a connection may take over TLS, and then over its login.
	loginTimeout = 30 * time.Second
	// minReloginInterval keeps a client from making the broker check passwords in a loop.
	minReloginInterval = time.Second
)

var errSlowLogin = badRequestError(fmt.Sprintf("the client has not logged in within %v", loginTimeout))

// login is a connection's SASL state.
type login struct {
	auth      Authenticator // nil on a listener that has none
	required  bool          // nothing is served until a login has succeeded
	mechanism string
	exchange  Exchange  // the login under way
	bare      bool      // its tokens come without a header, as after SaslHandshake 0
	expires   time.Time // zero if the last login holds for ever
	renewedAt time.Time
}

// RouteLogin adds SaslHandshake and SaslAuthenticate. They act on the connection itself, which is
// why they are here and not among the handlers.
func RouteLogin(m *Mux) {
	Route(m, func(_ context.Context, c *Call, req *kmsg.SASLHandshakeRequest) Reply { return c.conn.handshake(req) })
	Route(m, func(ctx context.Context, c *Call, req *kmsg.SASLAuthenticateRequest) Reply {
		return c.conn.authenticate(ctx, req)
	})
}

// checkLogin returns why the state of the connection's login forbids a request, or nil. It is called before the
// request's body is read.
func (c *conn) checkLogin(p preamble) error {
	l := &c.login
	switch {
	case !l.required && l.expires.IsZero():
		return nil
	case !l.required && (p.key == kmsg.SASLHandshake || time.Now().Before(l.expires)):
		return nil
	case !l.required:
		return badRequestError(fmt.Sprintf("the login of %s has expired, and the client has not renewed it", c.call.Principal))
	case !time.Now().Before(c.in.giveUpAt):
		return errSlowLogin
	case p.size > loginFrame:
		return badRequestError(fmt.Sprintf("a request of %d bytes is above the limit of %d before a login", p.size, loginFrame))
	case l.exchange != nil && p.key != kmsg.SASLAuthenticate && p.key != kmsg.SASLHandshake:
		return badRequestError(fmt.Sprintf("a %s request came in the middle of a login", p.key.Name()))
	case l.exchange == nil && p.key != kmsg.SASLHandshake && c.call.NoPrincipal != nil:
		return badRequestError(c.call.NoPrincipal.Error())
	case l.exchange == nil && p.key != kmsg.ApiVersions && p.key != kmsg.SASLHandshake:
		return badRequestError(fmt.Sprintf("a %s request came before a login, but this listener requires SASL: "+
			"give the client a SASL security.protocol, credentials and one of the mechanisms %s",
			p.key.Name(), strings.Join(l.auth.Mechanisms(), ", ")))
	}
	return nil
}

// requireLogin stops serving until the client has logged in.
func (c *conn) requireLogin() {
	c.login.required = true
	c.in.giveUpAt = time.Now().Add(loginTimeout)
	c.in.clearDeadline()
}

// handshake starts a login, or the renewal of one that expires (KIP-368).
func (c *conn) handshake(req *kmsg.SASLHandshakeRequest) Reply {
	l, resp := &c.login, kmsg.NewPtrSASLHandshakeResponse()
	if l.exchange != nil {
		c.refuseLogin(kerr.IllegalSaslState, errors.New("a second SaslHandshake came in the middle of a login"))
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return Reply{Body: resp, Close: true}
	}
	renewal := !l.required && l.mechanism != ""
	mayBegin := l.auth != nil && (!renewal || !l.expires.IsZero() && time.Since(l.renewedAt) >= minReloginInterval)
	if mayBegin {
		l.exchange = l.auth.Begin(req.Mechanism)
	}
	if !mayBegin || l.exchange == nil && !l.required && !renewal {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		if l.mechanism == "" {
			c.refuseLogin(kerr.IllegalSaslState, errors.New("this listener has no SASL: take it out of the client's security.protocol"))
		}
		return Reply{Body: resp}
	}

	resp.SupportedMechanisms = l.auth.Mechanisms()
	if l.exchange == nil || renewal && req.Mechanism != l.mechanism {
		l.exchange, resp.ErrorCode = nil, kerr.UnsupportedSaslMechanism.Code
		offered := strings.Join(resp.SupportedMechanisms, ", ")
		if renewal {
			offered = l.mechanism
		}
		c.refuseLogin(kerr.UnsupportedSaslMechanism, fmt.Errorf("the mechanism %.40q is not offered: use %s", req.Mechanism, offered))
		return Reply{Body: resp, Close: true}
	}
	if renewal {
		l.renewedAt = time.Now()
	}
	if !l.required {
		c.requireLogin()
	}
	l.mechanism, l.bare = req.Mechanism, req.Version == 0
	return Reply{Body: resp}
}

func (c *conn) authenticate(ctx context.Context, req *kmsg.SASLAuthenticateRequest) Reply {
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	if c.login.exchange == nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("No login is under way on this connection.")
		return Reply{Body: resp}
	}
	answer, lifetime, err := c.step(ctx, req.SASLAuthBytes)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed.")
		if refused, ok := errors.AsType[*LoginError](err); ok {
			resp.ErrorMessage = &refused.Message
		}
		return Reply{Body: resp, Close: true}
	}
	resp.SASLAuthBytes, resp.SessionLifetimeMillis = answer, (lifetime + time.Millisecond - 1).Milliseconds()
	return Reply{Body: resp}
}

// serveBareToken reads a SASL token that has a size but no request header, and answers in the same form. That form has
// no way to report a failure but to close the connection.
func (c *conn) serveBareToken() error {
	if err := c.fill(sizeBytes); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(c.in.buffered())
	if size > loginFrame {
		return badRequestError(fmt.Sprintf("a SASL token of %d bytes is above the limit of %d", size, loginFrame))
	}
	token, err := c.readFrame(preamble{route: c.server.mux.route(kmsg.SASLAuthenticate), size: int(size)})
	if err != nil {
		return err
	}
	began, outcome := c.observer.Asked(kmsg.SASLAuthenticate, nil), kmsg.NewPtrSASLAuthenticateResponse()
	answer, _, err := c.step(c.handlerCtx, token)
	c.in.release()
	if err != nil {
		outcome.ErrorCode = kerr.SaslAuthenticationFailed.Code
	}
	c.observer.Answered(kmsg.SASLAuthenticate, began, outcome, false)
	if err != nil {
		return errDone
	}
	if answer == nil { // GSSAPI ends with the client's token.
		return nil
	}
	c.check(c.out.gather(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...)))
	return nil
}

// refuseLogin tells the log and the observer why a login fails with an error code.
func (c *conn) refuseLogin(code *kerr.Error, err error) {
	c.warn("refusing a login", err)
	cause := Cause{Code: code.Code, Text: err.Error()}
	if refused, ok := errors.AsType[*LoginError](err); ok {
		cause.User = refused.User
	}
	c.call.Explain(cause)
}

// step advances the login under way, and logs a failure.
func (c *conn) step(ctx context.Context, token []byte) (answer []byte, lifetime time.Duration, err error) {
	l := &c.login
	answer, grant, err := l.exchange.Step(ctx, &c.call, token)
	if grant != nil && !l.renewedAt.IsZero() && grant.Principal != c.call.Principal {
		err = &LoginError{
			Message: "A connection cannot change its user.",
			Cause:   fmt.Errorf("the login of %s was renewed as %s", c.call.Principal, grant.Principal),
		}
	}
	switch {
	case err != nil:
		l.exchange = nil
		c.refuseLogin(kerr.SaslAuthenticationFailed, err)
		return nil, 0, err
	case grant == nil:
		return answer, 0, nil
	}
	c.call.Identity, c.in.giveUpAt = grant.Identity, time.Time{}
	c.in.clearDeadline()
	l.required, l.exchange, l.bare, l.expires = false, nil, false, time.Time{}
	if grant.Lifetime > 0 {
		l.expires = time.Now().Add(grant.Lifetime)
	}
	return answer, grant.Lifetime, nil
}
