// Package controller makes the cluster's decisions: which brokers are live, where replicas go, who
// leads each partition and who is in sync.
//
// Every voter runs a [Controller], and the one that leads the quorum is in office. One goroutine
// takes the requests that have queued up, decides them together against a scratch image, proposes
// the records as one entry, and answers when that is committed. The rules themselves are methods of
// decision, which does no I/O. Brokers reach the controller through a [Client].
//
// It is part of the broker's insides and may change in any release.
package controller

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// maxQueuedCalls bounds the requests that wait for the next decision. Past it a caller is turned
// away, and tries again.
const maxQueuedCalls = 1024

var errNotController = errors.New("this node cannot decide now")

// Options are what a controller is made from.
type Options struct {
	Config *config.Node
	Store  *metadata.Store
	Dialer protocol.Dialer
	Logger *slog.Logger
	// Directory describes the node's data directory.
	Directory func() metadata.Directory
	// PeerAddr is where other brokers reach the node, if it is a broker.
	PeerAddr string
	// Support is what the node's release understands.
	Support metadata.Support
}

// Controller decides for the cluster whenever its node leads the quorum.
type Controller struct {
	Options
	quorum  *quorum.Node
	calls   chan call
	started time.Time
	stop    context.CancelFunc
	done    sync.WaitGroup
}

// call is a request that waits for its answer.
type call struct {
	request request
	reply   func([]byte, error)
}

// New returns a controller that queues requests until it is started.
func New(opts Options) *Controller {
	return &Controller{Options: opts, calls: make(chan call, maxQueuedCalls), started: time.Now()}
}

// Start lets the controller take office whenever q leads.
func (c *Controller) Start(q *quorum.Node) {
	ctx, stop := context.WithCancel(context.Background())
	c.quorum, c.stop = q, stop
	c.done.Go(func() { c.run(ctx) })
}

// Close stops the controller.
func (c *Controller) Close() {
	c.stop()
	c.done.Wait()
}

// Serve queues a broker's request. It never blocks.
func (c *Controller) Serve(_ ids.Node, payload []byte, reply func([]byte, error)) {
	var req request
	if len(payload) > 0 {
		req = newRequest(kind(payload[0]))
	}
	if req == nil || wire.Decode(payload[1:], req) != nil {
		reply(wire.Append(nil, &answer{code: kerr.UnsupportedVersion.Code}), nil)
		return
	}
	select {
	case c.calls <- call{req, reply}:
	default:
		reply(nil, errNotController)
	}
}

func (c *Controller) run(ctx context.Context) {
	retry := backoff.New(10*time.Millisecond, 10*time.Millisecond)
	for {
		status, changed := c.quorum.Status()
		if status.Leading && status.Err == nil {
			c.runTerm(ctx, status.Term)
			if !retry.Sleep(ctx) {
				return
			}
			continue
		}
		select {
		case <-changed:
		case call := <-c.calls:
			call.reply(nil, errNotController)
		case <-ctx.Done():
			return
		}
	}
}
