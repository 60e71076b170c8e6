package traffic

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// conn is the [protocol.Observer] of one connection. All that it does goes to the name that it gave last.
type conn struct {
	meter    *Meter
	call     *protocol.Call
	listener *Listener // guarded by meter.mu
	since    time.Duration

	peer        atomic.Bool
	requests    atomic.Uint64
	lastRequest atomic.Int64 // by the meter's clock

	// Only the connection's reader changes the strings, so it may read them without the lock.
	mu                                     sync.Mutex
	clientID, principal, software, version string
	errors                                 []Error
}

func (c *conn) Asked(key kmsg.Key, req kmsg.Request) time.Duration {
	c.identify()
	if peer := c.call.FromPeer(key); peer != c.peer.Load() {
		c.peer.Store(peer)
	}
	if hello, ok := req.(*kmsg.ApiVersionsRequest); ok && hello.ClientSoftwareName != "" {
		c.mu.Lock()
		c.software, c.version = shorten(hello.ClientSoftwareName, maxSoftwareBytes), shorten(hello.ClientSoftwareVersion, maxSoftwareBytes)
		c.mu.Unlock()
	}
	now := c.meter.now()
	c.lastRequest.Store(int64(now))
	c.requests.Add(1)
	return now
}

func (c *conn) identify() {
	if c.clientID != c.call.ClientID || c.principal != c.call.Principal {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.clientID, c.principal = c.call.ClientID, c.call.Principal
	}
}

func (c *conn) Answered(key kmsg.Key, began time.Duration, body kmsg.Response, hungUp bool) {
	t := c.meter.tally(key, c.peer.Load())
	t.count(c.meter.now() - began)
	if key == kmsg.SASLAuthenticate { // never queued, so this is the reader
		c.identify()
	}
	var found codes
	if hungUp {
		found.add(kerr.NetworkException.Code) // Kafka's name for what the client sees
	} else if body != nil {
		found.collect(body)
	}
	for _, code := range found.list[:found.n] {
		c.fail(key, code)
	}
}

func (c *conn) fail(key kmsg.Key, code int16) {
	c.meter.tally(key, c.peer.Load()).fail(code)
	c.note(protocol.APIName(key), protocol.ErrorName(code))
}

func (c *conn) note(api, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.errors = withError(c.errors, Error{Time: time.Now(), API: api, Error: text, Count: 1})
}

func (c *conn) Refused(cause error) {
	c.identify()
	if errors.Is(cause, protocol.ErrLoginAbandoned) {
		c.fail(kmsg.SASLAuthenticate, kerr.SaslAuthenticationFailed.Code)
		return
	}
	c.note("", shorten(cause.Error(), maxErrorBytes))
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	c.listener.Refused++
}

func (c *conn) Closed() {
	m := c.meter
	client, heard := c.client()
	// Whoever says that it is a broker, but fails to prove it, is worth seeing.
	listed := heard && (!c.peer.Load() || !c.call.ActsAsNode() && len(client.Errors) > 0)
	client.Connections = 0
	m.mu.Lock()
	defer m.mu.Unlock()
	c.listener.Open--
	delete(m.open, c)
	if listed {
		m.departed.add(client, time.Now())
	}
}

// client describes the connection, and reports whether it has done anything: a health check has not.
func (c *conn) client() (_ Client, heard bool) {
	start := c.meter.start
	client := Client{
		Listener: c.listener.Name, Connections: 1, Requests: c.requests.Load(),
		Since: start.Add(c.since), LastRequest: start.Add(max(c.since, time.Duration(c.lastRequest.Load()))),
	}
	host := c.call.Host.String()
	if !c.call.Host.IsValid() {
		host = hostName(c.call.Remote.String())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	client.Who = Who{shorten(c.clientID, maxNameBytes), host, shorten(c.principal, maxNameBytes)}
	client.Software, client.SoftwareVersion, client.Errors = c.software, c.version, append([]Error{}, c.errors...)
	return client, client.Requests > 0 || len(client.Errors) > 0
}
