package traffic

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// conn is the [protocol.Observer] of one connection. Everything that the connection has done is
// attributed to the client id and principal of its latest request.
type conn struct {
	recorder *Recorder
	call     *protocol.Call
	listener *Listener // guarded by recorder.mu
	since    time.Duration

	peer        atomic.Bool
	requests    atomic.Uint64
	lastRequest atomic.Int64 // by the recorder's clock
	hasCauses   atomic.Bool  // lets an answer without errors skip the lock

	// request is the one that is being answered, unless that is a Produce. Only the reader uses it.
	request kmsg.Request

	// Only the connection's reader changes the strings, so it may read them without the lock.
	mu                                     sync.Mutex
	clientID, principal, software, version string
	errors                                 []Error
	causes                                 []cause // for the answers that are still to come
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
	if key != kmsg.Produce {
		c.request = req
	}
	now := c.recorder.now()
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
	t := c.recorder.countersOf(key, c.peer.Load())
	t.count(c.recorder.now() - began)
	if key == kmsg.SASLAuthenticate { // Its answer is never queued, so the caller is the reader, which may read the Call.
		c.identify()
	}
	var req kmsg.Request
	if key != kmsg.Produce {
		req = c.request
		c.request = nil
	}
	if hungUp {
		c.fail(key, hangUp)
		return
	}
	codes := protocol.ErrorCodesOf(body)
	for _, code := range codes.List() {
		t.fail(code)
	}
	// A follower is never listed, and its fetches may fail for thousands of partitions at once.
	follower := key == kmsg.Fetch && c.peer.Load()
	switch {
	case len(codes.List()) > 0 && !follower:
		c.remember(key, failuresOf(req, body))
	case key != kmsg.Produce && c.hasCauses.Load():
		// Drop the unused causes, or they would be attached to a later request. Those of a Produce must stay, since
		// they may belong to the next produces, which are handled before this one is answered.
		c.takeCauses()
	}
}

func (c *conn) Explained(given protocol.Cause) {
	cause := causeOf(given)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.causes) < maxCauses && !slices.Contains(c.causes, cause) {
		c.causes = append(c.causes, cause)
		c.hasCauses.Store(true)
	}
}

func (c *conn) takeCauses() []cause {
	c.mu.Lock()
	defer c.mu.Unlock()
	causes := c.causes
	c.causes = nil
	c.hasCauses.Store(false)
	return causes
}

// fail counts and remembers a failure that no response holds.
func (c *conn) fail(key kmsg.Key, f failure) {
	c.recorder.countersOf(key, c.peer.Load()).fail(f.code)
	c.remember(key, slices.Values([]failure{f}))
}

// remember keeps the errors of one answer, each once for its subject, and leaves out the normal steps.
func (c *conn) remember(key kmsg.Key, failures iter.Seq[failure]) {
	causes := c.takeCauses()
	var kept []failure
	for f := range failures {
		if f.Topic == "" && f.topicID != (metadata.UUID{}) {
			f.Topic = c.topicName(f.topicID)
		}
		f.Subject = f.bounded()
		if i := slices.IndexFunc(causes, func(c cause) bool { return c.explains(f) }); i >= 0 {
			f = f.with(causes[i])
		}
		if !f.normal && !slices.ContainsFunc(kept, f.isLike) {
			kept = append(kept, f)
		}
		if len(kept) == maxErrors {
			break
		}
	}
	now := time.Now()
	for _, f := range kept {
		c.note(f.asError(protocol.APIName(key), now))
	}
}

// topicName returns the name of a topic, or its id if there is no such topic.
func (c *conn) topicName(id metadata.UUID) string {
	if name := c.recorder.image().TopicName(id); name != "" {
		return name
	}
	return id.String()
}

func (c *conn) note(e Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.errors = withError(c.errors, e)
}

func (c *conn) Refused(cause error) {
	c.identify()
	if errors.Is(cause, protocol.ErrLoginAbandoned) {
		c.fail(kmsg.SASLAuthenticate, failure{code: kerr.SaslAuthenticationFailed.Code})
		return
	}
	c.note(Error{Time: time.Now(), Error: shorten(cause.Error(), maxErrorBytes), Count: 1})
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.listener.Refused++
}

func (c *conn) Closed() {
	c.recorder.clients.remove(c)
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.listener.Open--
}

// client describes the connection, and reports whether it has sent a request or met an error. A health check has done neither.
func (c *conn) client() (_ Client, heard bool) {
	start := c.recorder.start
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
	client.ClientKey = ClientKey{shorten(c.clientID, maxNameBytes), host, shorten(c.principal, maxNameBytes)}
	client.Software, client.SoftwareVersion, client.Errors = c.software, c.version, append([]Error{}, c.errors...)
	return client, client.Requests > 0 || len(client.Errors) > 0
}
