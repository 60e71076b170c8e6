package sasl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/xdg-go/scram"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// Client is the dialling end of one login.
type Client interface {
	Mechanism() string
	// Step takes the server's last answer, nil at first, and returns the next token. With done,
	// the login has succeeded and there is no token.
	Step(answer []byte) (token []byte, done bool, err error)
}

// Account is a node's own login to the others. It is safe for concurrent use.
type Account struct {
	login   Login
	scram   *scram.Client     // remembers the keys that it has derived
	tickets *kerberos.Tickets // nil without GSSAPI
}

// NewAccount returns the account that a node's settings hold. The dialer reaches a Kerberos KDC.
func NewAccount(login Login, dialer protocol.Dialer, logger *slog.Logger) (*Account, error) {
	a := &Account{login: login}
	switch login.Mechanism {
	case config.Plain, config.OAuthBearer:
		return a, nil
	case config.ScramSHA256, config.ScramSHA512:
		var err error
		a.scram, err = scram.HashGeneratorFcn(metadata.ScramNamed(login.Mechanism).Hash).NewClientUnprepped(login.User, login.Password, "")
		return a, err
	case config.GSSAPI:
		identity, err := kerberos.Open(login.Kerberos, logger)
		if err != nil {
			return nil, err
		}
		a.login.User, a.tickets = identity.User(), identity.Tickets(dialer)
		return a, nil
	default:
		return nil, fmt.Errorf("a node cannot log in with the SASL mechanism %q", login.Mechanism)
	}
}

// User returns the name under which the account logs in.
func (a *Account) User() string { return a.login.User }

// Remedy says what the other nodes need in order to accept the account.
func (a *Account) Remedy() string {
	switch a.login.Mechanism {
	case config.Plain:
		return fmt.Sprintf("the other nodes' PlainLoginModule entry needs user_%s with this node's password", a.login.User)
	case config.OAuthBearer:
		return "give every node the same security settings"
	case config.GSSAPI:
		return "the other node's log says why; its principal must be SERVICE/HOST, with the host name by which this node dials it"
	}
	return fmt.Sprintf("the cluster needs a stored credential for %q with this node's password: "+
		"add it with kafka-configs, or before a voter's first start with kafka-storage format --add-scram", a.login.User)
}

// Begin starts a login to the node on a host.
func (a *Account) Begin(ctx context.Context, host string) (Client, error) {
	switch {
	case a.scram != nil:
		return scramClient{a.login.Mechanism, a.scram.NewConversation()}, nil
	case a.tickets != nil:
		initiator, err := a.tickets.Initiate(ctx, host)
		return gssapiClient{initiator}, err
	}
	return &oneTokenClient{login: a.login}, nil
}

// Failed notes that a login to a host has failed, so that the next does not rely on what the account remembers of it.
func (a *Account) Failed(host string) {
	if a.tickets != nil {
		a.tickets.Refused(host)
	}
}

type scramClient struct {
	mechanism    string
	conversation *scram.ClientConversation
}

func (c scramClient) Mechanism() string { return c.mechanism }

func (c scramClient) Step(answer []byte) ([]byte, bool, error) {
	token, err := c.conversation.Step(string(answer))
	if err != nil || c.conversation.Valid() {
		return nil, err == nil, err
	}
	return []byte(token), false, nil
}

// oneTokenClient is PLAIN or OAUTHBEARER, in which success is an empty answer to the first token.
type oneTokenClient struct {
	login Login
	sent  bool
}

func (c *oneTokenClient) Mechanism() string { return c.login.Mechanism }

func (c *oneTokenClient) Step(answer []byte) ([]byte, bool, error) {
	switch {
	case c.sent && len(answer) > 0:
		return nil, false, errors.New("the other node did not accept the token: its log says why")
	case c.sent:
		return nil, true, nil
	}
	c.sent = true
	if c.login.Mechanism == config.Plain {
		return []byte("\x00" + c.login.User + "\x00" + c.login.Password), false, nil
	}
	token, err := unsecuredToken(c.login, time.Now())
	return []byte("n,,\x01auth=Bearer " + token + "\x01\x01"), false, err
}

func unsecuredToken(login Login, now time.Time) (string, error) {
	claims := jwt.MapClaims{login.Tokens.SubjectClaim: login.User, "exp": now.Add(time.Hour).Unix()}
	if len(login.Tokens.Scopes) > 0 {
		claims[login.Tokens.ScopeClaim] = login.Tokens.Scopes
	}
	return jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
}
