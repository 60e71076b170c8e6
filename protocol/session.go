package protocol

import "context"

// Session is what the handlers keep for as long as a connection is open: its share sessions.
type Session interface {
	// HasTopic reports whether the connection's fetches are about a topic, even if they do not name it.
	HasTopic(id [16]byte) bool
	// Close is called after the connection's last request.
	Close()
}

// Session returns what [Call.Attach] has been given for this connection, or nil.
func (c *Call) Session() Session {
	if c.conn == nil {
		return nil
	}
	return c.conn.session
}

// Attach gives a session to a connection that has none. It does nothing in a call that came over no connection.
func (c *Call) Attach(s Session) {
	if c.conn != nil {
		c.conn.session = s
	}
}

// Refusal is an error that an interceptor wants for the partitions of a share session. It cannot answer in the handler's
// place, because the request does not name all the partitions, and because the session has to count the request.
type Refusal struct {
	// Topic is empty for all topics.
	Topic string
	Err   error
	// After says that the request's acknowledgements take effect all the same.
	After bool
}

type refusalKey struct{}

// WithRefusal returns a context in which the handlers of ShareFetch and ShareAcknowledge obey a refusal.
func WithRefusal(ctx context.Context, r Refusal) context.Context {
	return context.WithValue(ctx, refusalKey{}, r)
}

// RefusalIn returns the context's refusal, or the zero value.
func RefusalIn(ctx context.Context) Refusal {
	r, _ := ctx.Value(refusalKey{}).(Refusal)
	return r
}

// Of returns the error for a topic's partitions, or nil.
func (r Refusal) Of(topic string) error {
	if r.Topic != "" && r.Topic != topic {
		return nil
	}
	return r.Err
}
