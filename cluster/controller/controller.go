// Package controller makes the cluster's decisions: which brokers are live, where replicas go, who leads each
// partition and who is in sync. A request is answered only after the records that it caused are committed.
//
// Every voter runs a [Controller], and the one on the quorum's leader is the active controller. One goroutine takes
// the queued requests, decides them together against a draft of the next image, and proposes the records as one
// entry. The rules are methods of decision, which does no I/O. Brokers reach the controller through a [Client].
//
// Package metadata defines format, level, mark, lineage and incarnation. This package also uses these terms:
//
//   - A term is the time for which one node is the active controller. It lies within one Raft term.
//   - A run is the life of one broker process. Each run registers, and gets a new broker epoch.
//   - A trusted replica is in the ISR or is an eligible leader replica (KIP-966), so it holds every committed record.
//   - A recovery elects a leader when no replica is trusted, by comparing the logs that the brokers report in their
//     heartbeats.
//   - A dispute is a follower's report that its leader lacks committed records. It leads to a recovery.
//   - A move is a partition reassignment.
//
// The package is internal to the broker and may change in any release.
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

// Options configure a [Controller].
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
	// Mutations, if set, enforces controller_mutation_rate.
	Mutations MutationMeter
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

// Start makes the controller active whenever its node leads q.
func (c *Controller) Start(q *quorum.Node) {
	ctx, stop := context.WithCancel(context.Background())
	c.quorum, c.stop = q, stop
	c.done.Go(func() { c.run(ctx) })
	if cfg := c.Config; cfg.AutoJoin && cfg.QuorumAddr != "" && len(cfg.QuorumBootstrap) > 0 {
		c.done.Go(func() { c.autoJoin(ctx) })
	}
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
