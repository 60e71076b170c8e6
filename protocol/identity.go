package protocol

import (
	"context"
	"net"
	"time"
)

// UserPrefix starts the principal of a user.
const UserPrefix = "User:"

// Anonymous is the principal of a client that has neither logged in nor shown a certificate.
const Anonymous = "User:ANONYMOUS"

// Identity is who a connection's requests come from.
type Identity struct {
	// Principal is User:NAME.
	Principal string
	// Delegated says that the client has logged in with one of the principal's delegation tokens.
	Delegated bool
	// Node says that the other end is known to be a node of this cluster. No ACL or quota applies to it.
	Node bool
	// MayReplicate says that it may act as a follower or a coordinator. That holds for a Node. It holds
	// for everybody on a listener that has no means to tell nodes from clients.
	MayReplicate bool
	// CheckNodeRights, if set, makes MayReplicate depend on ACLs, which can change while the connection is open.
	// It returns why the other end may not act as a node at present, or nil.
	CheckNodeRights func() error
	// NoPrincipal, if set, is why there is no Principal. Nothing is served until a login has given one.
	NoPrincipal error
}

// ActsAsNode reports whether the other end has the rights of a node at present.
func (i *Identity) ActsAsNode() bool {
	return i.MayReplicate && (i.CheckNodeRights == nil || i.CheckNodeRights() == nil)
}

// Authenticator guards one listener. Its methods are called from many connections at once.
type Authenticator interface {
	// Admit does what must precede a new connection's requests, such as the TLS handshake, and sets c.Identity. It
	// returns the stream to use in place of the socket. Unless Admit fails, the server calls leave when the connection ends.
	Admit(ctx context.Context, socket net.Conn, c *Call) (stream net.Conn, leave func(), err error)
	// Mechanisms lists the SASL mechanisms. If there are any, every client has to log in.
	Mechanisms() []string
	// Begin starts a login, or returns nil if the mechanism is not offered. It may accept
	// a mechanism that Mechanisms does not list.
	Begin(mechanism string) Exchange
}

// Exchange is the broker's end of one login.
type Exchange interface {
	// Step answers the client's next token. It returns a Grant once the login has succeeded, with a nil answer if
	// the mechanism ends without one. An error is for the log; the client is told no more than the Message of a [*LoginError].
	Step(ctx context.Context, c *Call, token []byte) (answer []byte, done *Grant, err error)
	// Abandoned returns why the login would have failed had the client not left, or nil.
	Abandoned() error
}

// Grant is the outcome of a login.
type Grant struct {
	Identity
	// Lifetime is how long the login is valid. Zero means for ever.
	Lifetime time.Duration
}

// LoginError is a failed login.
type LoginError struct {
	Message string // for the client
	Cause   error  // for the log
	User    string // the name that the client claimed, if it got that far
}

func (e *LoginError) Error() string { return e.Cause.Error() }
