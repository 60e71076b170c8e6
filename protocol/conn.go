package protocol

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// conn is one client's connection. The package comment says which goroutine owns what.
type conn struct {
	server   *Server
	socket   net.Conn // beneath any TLS
	call     Call
	login    login
	in       input
	out      output
	queue    replyQueue
	watcher  watcher
	observer Observer
	arrivals arrivals
	session  Session
	// clientID is the client id of the last request, as it was sent. If that is a broker's, peer is its parsed form.
	clientID string
	peer     *Peer
	// listsMemory pays for a request with long lists until it has been answered.
	listsMemory reservation
	// listingMemory pays for a large answer until it has been sent.
	listingMemory reservation
	// cost is the estimate for the current request's lists, and parked is what Call.Park has counted of it.
	cost, parked int64
	// unclassified is the socket until a request has shown whether it is a client's or a broker's. Then it is nil.
	unclassified *acceptedConn

	drainer   sync.WaitGroup
	drainFunc func() // c.drain, bound once so that starting it allocates nothing

	// When the client goes away, awaitCtx ends for good. handlerCtx ends only for the handler that
	// is parked, and is then replaced: what the client sent before it left must still take effect.
	awaitCtx, handlerCtx       context.Context
	cancelAwait, cancelHandler context.CancelFunc

	arrived bool        // see ServerOptions.Arrived
	dropped atomic.Bool // the server has closed the socket; buffered requests are void
}

func newConn(s *Server, listenerName string, v *acceptedConn) *conn {
	socket := v.Conn
	c := &conn{server: s, socket: socket, unclassified: v, out: output{served: &v.served, unsent: &s.toClients}}
	c.out.sender.evict = c.evict
	c.call = Call{
		Listener: listenerName, Local: socket.LocalAddr(), Remote: socket.RemoteAddr(), Host: HostOf(socket.RemoteAddr()), conn: c,
	}
	c.call.Identity = Identity{Principal: Anonymous, MayReplicate: true}
	c.call.Accepted = time.Now()
	c.arrivals.latest = c.call.Accepted
	c.queue.popped = make(chan struct{}, 1)
	c.watcher = watcher{in: &c.in, gone: func() {
		c.cancelAwait()
		c.cancelHandler()
	}}
	c.drainFunc = c.drain
	c.observer = unobserved{}
	if s.observe != nil {
		c.observer = s.observe(&c.call)
	}
	return c
}

// errDone ends a connection that the server has chosen to close, with nothing to report.
var errDone = errors.New("connection closed by the server")

// serve is the reader. It returns when the connection has nothing left to do.
func (c *conn) serve(auth Authenticator) {
	defer c.observer.Closed()
	if auth == nil {
		c.serveRequests(c.socket)
		return
	}
	ctx, cancel := context.WithTimeout(c.server.ctx, loginTimeout)
	stream, leave, err := auth.Admit(ctx, c.socket, &c.call)
	cancel()
	if err != nil {
		if !errors.Is(err, io.EOF) && c.server.ctx.Err() == nil { // EOF is not logged, because a health check connects and leaves.
			c.refuse("refusing a connection", err)
		}
		return
	}
	defer leave()
	c.login.auth = auth
	if len(auth.Mechanisms()) > 0 || c.call.NoPrincipal != nil {
		c.requireLogin()
	}
	c.serveRequests(stream)
	if c.login.exchange != nil {
		if err := c.login.exchange.Abandoned(); err != nil {
			c.refuseLogin(kerr.SaslAuthenticationFailed, err)
			c.observer.Refused(ErrLoginAbandoned)
		}
	}
	stream.Close()
}

func (c *conn) serveRequests(stream net.Conn) {
	buffers := &c.server.buffers
	c.in.socket, c.in.buffers, c.in.small = stream, buffers, make([]byte, smallBufferBytes)
	c.in.idleTimeout, c.in.mayIdle = c.server.idleTimeout, c.mayIdle
	c.out.socket, c.out.buffers, c.out.files = stream, buffers, newFileSender(stream)
	c.awaitCtx, c.cancelAwait = context.WithCancel(c.server.ctx)
	c.handlerCtx, c.cancelHandler = context.WithCancel(c.server.ctx)

	var err error
	for err == nil {
		err = c.serveRequest()
	}
	c.in.release()
	if c.session != nil {
		c.session.Close()
	}

	switch {
	case errors.As(err, new(badRequestError)):
		c.refuse(closing, err)
	case errors.Is(err, errStalled):
		c.refuse(closing, err)
		c.drop()
	case errors.Is(err, errDone), errors.Is(err, io.EOF):
		// The client may still be reading, so earlier requests get their answers.
	default:
		c.drop()
	}
	c.waitForQueue((*replyQueue).empty)
	c.drainer.Wait()
	c.flush()
	c.cancelAwait()
	c.cancelHandler()
}

// mayIdle reports whether the connection stays open although it is idle. That is so while its client awaits an answer.
// It is also so for a broker, whose next request would otherwise fail.
func (c *conn) mayIdle() bool {
	return !c.queue.empty() || strings.HasPrefix(c.call.ClientID, PeerClientPrefix) && c.call.ActsAsNode()
}

func (c *conn) serveRequest() error {
	if c.login.bare {
		return c.serveBareToken()
	}
	p, err := c.readPreamble()
	if err == nil {
		err = c.checkLogin(p)
	}
	if err != nil {
		return err
	}
	// A request waits for the earlier replies before its frame is read, so that it holds no budget while it waits.
	if p.isProduce() {
		c.waitForQueue((*replyQueue).hasRoom)
	} else {
		c.waitForQueue((*replyQueue).empty)
		c.flush() // The handler may block.
	}
	frame, err := c.readFrame(p)
	if err != nil {
		return err
	}
	if c.dropped.Load() || c.server.ctx.Err() != nil {
		return errDone
	}
	defer c.listsMemory.release()
	defer c.listingMemory.release()
	a, err := c.handle(p, frame)
	c.resume()
	c.unpark()
	c.in.release()
	if err != nil {
		return err
	}

	if a.Await == nil {
		c.answered(&a, true)
	}
	if a.Await == nil && c.queue.empty() {
		c.check(c.out.sendReserved(&a, &c.listsMemory, &c.listingMemory))
	} else if c.queue.push(a) {
		c.drainer.Add(1)
		go c.drainFunc()
	}
	if a.Close {
		return errDone
	}
	if a.Throttle > 0 && !c.mute(a.Throttle) && a.OnClientLeft != nil {
		a.OnClientLeft()
	}
	return nil
}

// mute reads nothing for a while, and reports whether the client has stayed for that long.
func (c *conn) mute(d time.Duration) bool {
	c.park()
	defer c.resume()
	select {
	case <-time.After(d):
		return true
	case <-c.handlerCtx.Done():
		return false
	}
}

// drain is the drainer. It sends the queued answers, each once its Await has returned.
func (c *conn) drain() {
	defer c.drainer.Done()
	for more := true; more; more = c.queue.pop() {
		a, last := c.queue.front()
		keepOpen := true
		if a.Await != nil {
			c.check(c.out.flush())
			keepOpen = a.Await(c.awaitCtx)
			c.answered(&a, keepOpen)
		}
		c.check(c.out.send(&a))
		if last || !keepOpen {
			c.check(c.out.flush())
		}
		if !keepOpen {
			c.drop()
		}
	}
}

// waitForQueue parks the reader until the queue is ready.
func (c *conn) waitForQueue(ready func(*replyQueue) bool) {
	if ready(&c.queue) {
		return
	}
	c.watcher.start()
	for !ready(&c.queue) {
		<-c.queue.popped
	}
	c.resume()
}

// park prepares for a handler that is about to wait.
func (c *conn) park() {
	c.call.work.stop()
	if !c.watcher.started {
		c.in.release()
		c.flush()
		c.watcher.start()
	}
}

// resume makes the reader the owner of the input again.
func (c *conn) resume() {
	if c.watcher.stop() && c.handlerCtx.Err() != nil {
		c.handlerCtx, c.cancelHandler = context.WithCancel(c.server.ctx)
	}
}

// flush sends the replies that the reader has gathered. If there is a drainer, it does that itself.
func (c *conn) flush() {
	if c.queue.empty() {
		c.check(c.out.flush())
	}
}

// check handles the error, if any, of a write to the client.
func (c *conn) check(err error) {
	switch {
	case err == nil:
	case errors.Is(err, errPeerGone):
		// The socket stays open: requests that arrived before the client left can still be read.
		c.cancelAwait()
	default:
		// This may be the drainer, which must not read the client id.
		c.server.warnings.Warn(err.Error(), closing, slog.String("client", c.call.Remote.String()), slog.String("cause", err.Error()))
		c.drop()
	}
}

// drop closes the connection at once.
func (c *conn) drop() {
	c.dropped.Store(true)
	c.socket.Close()
	c.cancelAwait()
}

// evict closes the connection of a client that does not take its answers, because others need what they hold.
func (c *conn) evict() {
	const cause = "the client is not reading its responses, and others need what they hold"
	c.server.warnings.Warn(cause, closing, slog.String("client", c.call.Remote.String()), slog.String("cause", cause))
	resetOnClose(c.socket)
	c.drop()
}

// classify counts the connection as a client's or a broker's, and reports whether the limits let it stay open. A broker's
// claim is not believed before its login, so this is called for each request until one decides the matter.
func (c *conn) classify(key kmsg.Key) bool {
	isPeer := c.call.FromPeer(key)
	if isPeer && logsIn(key) {
		return true
	}
	v := c.unclassified
	c.unclassified = nil
	if isPeer && c.out.held == (heldResources{}) {
		c.out.unsent = &c.server.toPeers
	}
	if !c.server.connections.classify(v, isPeer) {
		c.server.reject(v)
		return false
	}
	return true
}

const closing = "closing a connection"

// warn logs a client's mistake. Only the reader may call it.
func (c *conn) warn(message string, cause error) {
	c.call.Warn(message, slog.String("cause", cause.Error()))
}
