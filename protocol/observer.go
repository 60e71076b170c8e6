package protocol

import (
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrLoginAbandoned tells an [Observer] that a client has left a login that was bound to fail.
var ErrLoginAbandoned = errors.New("the client has left a login that would have failed")

// Observer is told what happens on one connection. Its methods must not wait. The reader calls them,
// so they may read the connection's [Call], except that the drainer may call Answered for a Produce.
type Observer interface {
	// Asked precedes a request's handler, and returns the time by a clock of its own. The request is
	// nil if it is in a form that cannot be decoded.
	Asked(key kmsg.Key, req kmsg.Request) (began time.Duration)
	// Answered is called once the answer is ready. The body is nil if there is none, and hungUp says
	// that the connection is closed in its place.
	Answered(key kmsg.Key, began time.Duration, body kmsg.Response, hungUp bool)
	// Explained gives the cause of an error that an answer is about to hold. Any goroutine may call it.
	Explained(Cause)
	// Refused says why the server ends the connection, when no response has told the client that.
	Refused(cause error)
	// Closed is the last call.
	Closed()
}

type unobserved struct{}

func (unobserved) Asked(kmsg.Key, kmsg.Request) time.Duration            { return 0 }
func (unobserved) Answered(kmsg.Key, time.Duration, kmsg.Response, bool) {}
func (unobserved) Explained(Cause)                                       {}
func (unobserved) Refused(error)                                         {}
func (unobserved) Closed()                                               {}

// Cause holds details of an error that the client is not told. It is for the operator, and holds no secret.
type Cause struct {
	// Code is that of the error. It is NETWORK_EXCEPTION if the connection is closed in place of an answer.
	Code int16
	// These name what the error is about, as far as that is known.
	Topic, Group, TransactionalID, User string

	// Denied is the ACL operation that the client was denied, if that is the cause.
	Denied string
	Text   string
}

// Explain tells the connection's [Observer] why the request is failing.
func (c *Call) Explain(cause Cause) {
	if c.conn != nil {
		c.conn.observer.Explained(cause)
	}
}

// FromPeer reports whether a request is a broker's. In the requests of a login, the client id alone decides.
func (c *Call) FromPeer(key kmsg.Key) bool {
	return strings.HasPrefix(c.ClientID, PeerClientPrefix) && (logsIn(key) || c.ActsAsNode())
}

func logsIn(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

// answered tells the observer of an answer whose Await, if it has one, has returned.
func (c *conn) answered(a *answer, keepOpen bool) {
	c.observer.Answered(a.key, a.began, a.Body, a.Body == nil && (a.Close || !keepOpen))
}

// refuse reports why the connection is about to end.
func (c *conn) refuse(message string, cause error) {
	c.warn(message, cause)
	c.observer.Refused(cause)
}
