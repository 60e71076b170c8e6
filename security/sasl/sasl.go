// Package sasl holds the SASL mechanisms, for both ends of a login, and reads a listener's SASL settings. It knows
// nothing of how the mechanisms' tokens travel.
//
// It is part of the broker's insides and may change in any release.
package sasl

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// Options are what a [Server] is made from.
type Options struct {
	Config Settings
	// Credentials returns the SCRAM credentials that the cluster stores now.
	Credentials func() metadata.Credentials
	// DelegationTokens returns the tokens that the cluster stores now. It is called only if there is a TokenKey.
	DelegationTokens func() metadata.DelegationTokens
	TokenKey         config.TokenKey
	// Replays holds the node's recent Kerberos logins.
	Replays *kerberos.Replays
	// Dialer reaches the endpoint that serves the keys of OAUTHBEARER tokens.
	Dialer protocol.Dialer
	Logger *slog.Logger
}

// Server checks the logins on one listener. It is safe for concurrent use.
type Server struct {
	names      []string
	mechanisms map[string]func() Exchange
}

// NewServer returns a Server, which runs nothing in the background.
func NewServer(o Options) (*Server, error) {
	s := &Server{names: o.Config.Mechanisms, mechanisms: map[string]func() Exchange{}}
	for _, name := range s.names {
		switch users := o.Config.Users[name]; name {
		case config.Plain:
			s.mechanisms[name] = func() Exchange { return plainExchange{users} }
		case config.ScramSHA256, config.ScramSHA512:
			users := newScramUsers(name, users, o.Credentials)
			tokens := &scramTokens{scram: users.scram, key: o.TokenKey, stored: o.DelegationTokens}
			s.mechanisms[name] = func() Exchange { return &scramExchange{users: users, tokens: tokens} }
		case config.OAuthBearer:
			v, err := newValidator(o)
			if err != nil {
				return nil, err
			}
			s.mechanisms[name] = func() Exchange { return &bearerExchange{validator: v} }
		case config.GSSAPI:
			identity, err := kerberos.Open(o.Config.Kerberos, o.Logger)
			if err != nil {
				return nil, err
			}
			s.mechanisms[name] = func() Exchange { return gssapiExchange{identity.Accept(o.Replays)} }
		default:
			return nil, fmt.Errorf("there is no SASL mechanism %q", name)
		}
	}
	return s, nil
}

// Mechanisms lists the enabled mechanisms. The result must not be modified.
func (s *Server) Mechanisms() []string { return s.names }

// Begin starts a login, or returns nil if the mechanism is not enabled.
func (s *Server) Begin(mechanism string) Exchange {
	if begin := s.mechanisms[mechanism]; begin != nil {
		return begin()
	}
	return nil
}

// Exchange is the server's end of one login.
type Exchange interface {
	// Step takes the client's next token and returns the answer. It returns a Session once the
	// login has succeeded. An error is a [*LoginFailure], and ends the exchange. The answer is nil if the
	// mechanism ends without one.
	Step(ctx context.Context, token []byte) (answer []byte, done *Session, err error)
	// Abandoned is called if the client leaves before the exchange has ended. It returns the failure that the next
	// step would have reported, or nil.
	Abandoned() *LoginFailure
}

// Session is the outcome of a login.
type Session struct {
	User    string
	Expires time.Time // zero if the credential does not expire
	// Delegated says that the credential is one of the user's delegation tokens.
	Delegated bool
}

// LoginFailure says why a login failed. It holds no secret.
type LoginFailure struct {
	// Message is for the client, and does not tell whether the user exists.
	Message string
	// User is the name that the client claimed, if it got that far, and Cause is the true reason.
	// Both are for the log.
	User, Cause string
}

func (r *LoginFailure) Error() string { return r.Cause }

// maxLogged bounds a text that a stranger has chosen, in bytes.
const maxLogged = 256

func clip(s string) string {
	if len(s) > maxLogged {
		return strings.ToValidUTF8(s[:maxLogged], "") + "..."
	}
	return s
}

func refuse(message, user, cause string) *LoginFailure {
	return &LoginFailure{message, clip(user), cause}
}

// invalidCredentials is the message for a failure that a mechanism does not explain.
func invalidCredentials(mechanism string) string {
	return "Authentication failed: the credentials are not valid for " + mechanism + "."
}

// actsForAnother refuses an authorization id that is not the user's own name.
func actsForAnother(user string) *LoginFailure {
	return refuse("Authentication failed: a user cannot act for another.",
		user, "the authorization id is not the user's name")
}
