// Package sasl holds the SASL mechanisms, for both ends of a login. It knows nothing of how their
// tokens travel.
//
// It is part of the broker's insides and may change in any release.
package sasl

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol"
)

// Options are what a [Server] is made from.
type Options struct {
	Config config.SASL
	// Credentials returns the SCRAM credentials that the cluster stores now.
	Credentials func() metadata.Credentials
	// Dialer reaches the endpoint that serves the keys of OAUTHBEARER tokens.
	Dialer protocol.Dialer
	Logger *slog.Logger
}

// Server checks the logins on one listener. It is safe for concurrent use.
type Server struct{}

// NewServer returns a Server, which runs nothing in the background.
func NewServer(o Options) (*Server, error) { return &Server{}, nil }

// Mechanisms lists the enabled mechanisms.
func (s *Server) Mechanisms() []string { return nil }

// Begin starts a login, or returns nil if the mechanism is not enabled.
func (s *Server) Begin(mechanism string) Exchange { return nil }

// Exchange is the server's end of one login.
type Exchange interface {
	// Step takes the client's next token and returns the answer. It returns a Session once the
	// login has succeeded. An error is a [*Refusal], and ends the exchange.
	Step(ctx context.Context, token []byte) (answer []byte, done *Session, err error)
}

// Session is the outcome of a login.
type Session struct {
	User    string
	Expires time.Time // zero if the credential does not expire
}

// Refusal says why a login failed. It holds no secret.
type Refusal struct {
	// Message is for the client, and does not tell whether the user exists.
	Message string
	// User is the name that the client claimed, if it got that far, and Cause is the true reason.
	// Both are for the log.
	User, Cause string
}

func (r *Refusal) Error() string { return r.Cause }

// Client is the dialling end of one login.
type Client interface {
	Mechanism() string
	// Step takes the server's last answer, nil at first, and returns the next token. With done,
	// the login has succeeded and there is no token.
	Step(answer []byte) (token []byte, done bool, err error)
}

// Account is a node's own login to the others. It is safe for concurrent use.
type Account struct{}

// NewAccount returns the account that a node's settings hold.
func NewAccount(login config.Login) (*Account, error) { return nil, errors.ErrUnsupported }

// User returns the name under which the account logs in.
func (a *Account) User() string { return "" }

// Begin starts a login.
func (a *Account) Begin() Client { return nil }
