package protocol

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/release"
)

// Call describes where a request came from. It is valid until the handler returns.
type Call struct {
	ClientID      string // empty if the client sent null
	Listener      string // the name given to Server.Serve
	Local, Remote net.Addr
	Host          netip.Addr // of Remote; not valid on a network that has only names
	ServerName    string     // the name that a TLS client has sent as SNI, if any
	Accepted      time.Time  // when the connection was accepted; zero in a Call that no Server made
	Software      string     // the start of the name that the client has given in ApiVersions, if it has
	Size          int        // of the request, in bytes
	Identity

	// SoftwareVersion is the start of the version that the client has given with Software.
	SoftwareVersion string

	conn *conn // nil in a Call that no Server made
	work stopwatch
}

// Release tells the server that the handler is about to park. It gives the frame and its reserved
// memory back, so the request's byte fields must not be used afterwards. From then on the handler's
// context also ends, within about a second, if the client goes away.
//
// Only the handler's own goroutine may call Release; further calls do nothing.
func (c *Call) Release() {
	if c.conn != nil {
		c.conn.park()
	}
}

// ClientWaits releases the call, takes long enough to notice that the client has closed the connection, and reports
// whether it has not. ctx is the handler's.
func (c *Call) ClientWaits(ctx context.Context) bool {
	c.Release()
	select {
	case <-time.After(watchDelay + watchDelay/2):
		return true
	case <-ctx.Done():
		return false
	}
}

// Stall holds the connection up until d has passed or early is closed, and reports false if the
// server closes first. Earlier answers go out. Unlike Release it keeps the frame and does not watch
// the client, so the request can still take effect afterwards, as on a broker that is slow.
func (c *Call) Stall(d time.Duration, early <-chan struct{}) bool {
	var closed <-chan struct{}
	if c.conn != nil {
		c.conn.flush()
		closed = c.conn.server.ctx.Done()
	}
	select {
	case <-time.After(d):
	case <-early:
	case <-closed:
		return false
	}
	return true
}

// Warn logs a mistake of the client's, and who that is. Repeats are dropped.
func (c *Call) Warn(message string, attr slog.Attr) {
	if c.conn == nil {
		return
	}
	const longestID = 100
	id := c.ClientID[:min(len(c.ClientID), longestID)]
	// Numbers are left out of the key, so that warnings which differ only in a size count as repeats.
	words := slices.DeleteFunc(strings.Fields(attr.String()), func(word string) bool { return strings.Trim(word, "0123456789,:") == "" })
	c.conn.server.warnings.Warn(fmt.Sprint(c.Host, id, message, words), message,
		slog.String("client", c.Remote.String()), slog.String("client_id", id), slog.String("listener", c.Listener), attr)
}

// Region is a run of record batches that is still in a file. One that is in memory instead may have a method
// Bytes() []byte, which saves a copy.
type Region interface {
	Len() int
	// ReadAt reads from off within the region. It fails if the bytes were truncated away meanwhile.
	ReadAt(p []byte, off int64) (int, error)
	// File gives the region's place on a real disk, but only if its bytes can no longer change:
	// the kernel reads them after sendfile has returned.
	File() (f syscall.Conn, offset int64, ok bool)
	Release()
}

// Reply is a handler's answer. Nothing in it may alias the request's byte fields.
type Reply struct {
	// Body is the response; the server sets its version. If it is nil, nothing is sent.
	Body kmsg.Response
	// Records, for Fetch and ShareFetch, is nil or has one entry for each partition of Body, in order; an entry
	// is nil if the partition has no records. The server always releases them.
	Records []Region
	// Await, for Produce, finishes Body later, while the produces behind this one are handled.
	// A connection's Awaits run one at a time in request order, even if Body is nil or the
	// connection has died, in which case ctx is done.
	Await func(ctx context.Context) (keepOpen bool)
	// Throttle keeps the connection's next request from being read until that much later.
	Throttle time.Duration
	// OnClientLeft, if set, is called if the client is seen to leave during the Throttle.
	OnClientLeft func()
	// Close ends the connection after this reply.
	Close bool
}

// WhenComplete calls finish once the Body is complete, which is now or at the end of the Await. It returns the
// reply that must be used in place of r.
func (r Reply) WhenComplete(finish func(keepOpen bool)) Reply {
	await := r.Await
	if await == nil {
		finish(true)
		return r
	}
	r.Await = func(ctx context.Context) bool {
		keepOpen := await(ctx)
		finish(keepOpen)
		return keepOpen
	}
	return r
}

// ReleaseRegions releases the regions that are not nil.
func ReleaseRegions(regions []Region) {
	for _, r := range regions {
		if r != nil {
			r.Release()
		}
	}
}

// Mux holds the handler of each API. It must not change once a Server serves it.
type Mux struct {
	apis        Table
	routes      []*route        // by API key; nil where there is no handler
	interceptor Handler         // nil if there is none
	release     release.Release // the one that clients see
}

// Handler answers a request of any API.
type Handler func(ctx context.Context, c *Call, req kmsg.Request) Reply

type route struct {
	API
	key    kmsg.Key
	shapes []func() *shape // by version, each made on first use
	handle Handler
	older  *release.Versions // nil unless the Mux acts as an older release that has the API
}

// NewMux returns a Mux for the APIs of a table. It has no handlers yet.
func NewMux(apis Table) *Mux { return &Mux{apis: apis} }

// Route makes h the handler of R, such as *kmsg.MetadataRequest. It panics if the API has no row
// in the table or has a handler already.
//
// Handlers run on their connection's goroutine. A Produce handler must leave its waiting to
// Reply.Await, since the replies to earlier produces may not have been flushed yet.
func Route[R kmsg.Request](m *Mux, h func(ctx context.Context, c *Call, req R) Reply) {
	var none R
	key := kmsg.Key(none.Key())
	row, ok := m.apis[key]
	if !ok {
		panic(fmt.Sprintf("protocol: %s has no row in the table of APIs: add one in apis.go", key.Name()))
	}
	if m.route(key) != nil {
		panic(fmt.Sprintf("protocol: %s has two handlers", key.Name()))
	}
	for len(m.routes) <= int(key) {
		m.routes = append(m.routes, nil)
	}
	shapes := make([]func() *shape, row.MaxVersion+1)
	for version := range row.MaxVersion + 1 {
		shapes[version] = sync.OnceValue(func() *shape { return new(requestShapes[key].at(version)) })
	}
	m.routes[key] = &route{API: row, key: key, shapes: shapes, handle: func(ctx context.Context, c *Call, req kmsg.Request) Reply {
		return h(ctx, c, req.(R))
	}}
}

// Intercept has a Server give every request to h, in place of any earlier interceptor. To have a request
// served, h calls Serve, or the result of an earlier call of Handler.
func (m *Mux) Intercept(h Handler) { m.interceptor = h }

// Handler returns what a Server would give a request to at present: the interceptor, or else Serve. A new interceptor
// passes requests on to it, in order to go in front of the others.
func (m *Mux) Handler() Handler {
	if m.interceptor == nil {
		return m.Serve
	}
	return m.interceptor
}

// Precede has a Server ask admit about every request, before any interceptor that has been set. The
// connection of a request that is not admitted is closed.
func (m *Mux) Precede(admit func(ctx context.Context, c *Call, req kmsg.Request) bool) {
	next := m.Handler()
	m.interceptor = func(ctx context.Context, c *Call, req kmsg.Request) Reply {
		if !admit(ctx, c, req) {
			return Reply{Close: true}
		}
		return next(ctx, c, req)
	}
}

// Serve runs the handler of req, past any interceptor. If there is no handler, the Reply has only
// Close. The caller takes on the server's duties: to run Await and to release Records.
func (m *Mux) Serve(ctx context.Context, c *Call, req kmsg.Request) Reply {
	r := m.route(kmsg.Key(req.Key()))
	if r == nil {
		return Reply{Close: true}
	}
	return r.handle(ctx, c, req)
}

// Advertised lists the routed APIs that a caller may use by rising key, for an ApiVersions response.
func (m *Mux) Advertised(c *Call) []kmsg.ApiVersionsResponseApiKey {
	var keys []kmsg.ApiVersionsResponseApiKey
	older := m.seesOlder(c, kmsg.ApiVersions)
	for _, r := range m.routes {
		switch {
		case r == nil:
		case !older:
			keys = append(keys, r.advertised(r.key))
		case r.older != nil:
			keys = append(keys, r.advertisedAsOlder())
		}
	}
	return keys
}

func (m *Mux) route(key kmsg.Key) *route {
	if key < 0 || int(key) >= len(m.routes) {
		return nil
	}
	return m.routes[key]
}
