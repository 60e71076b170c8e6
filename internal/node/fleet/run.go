package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/protocol"
)

// run is a node from one start to the next stop or kill. It has its own view of the network, the disk and
// the logger, so that a kill can cut it off from all three.
type run struct {
	*broker.Node
	network *fault.View
	cutDisk func()
	muted   atomic.Bool
	ended   chan struct{}
}

// openDir opens and locks the node's directory, on the view of the disk that its next run has.
func (n *node) openDir() (err error) {
	n.view, n.cutView = vfs.Cuttable(&n.disk)
	n.dir, err = datadir.Open(n.view, n.config.DataDir, n.config.ID)
	return err
}

// launch starts a run with the listeners and the directory that the node holds.
func (f *Fleet) launch(n *node, joining bool) (err error) {
	id := n.config.ID
	r := &run{network: f.network.View(int32(id), f.opts.Network), cutDisk: n.cutView, ended: make(chan struct{})}
	options := broker.Options{
		Config: n.config, FS: n.view, Dir: n.dir, Store: f.store, Dialer: r.network, Joining: joining, Outside: n.outside,
		MultiProcess: !f.wholeCluster,
		LastReset:    f.lastReset,
		Codecs:       f.codecs,
		Logger:       slog.New(mutingHandler{f.logger.Handler(), &r.muted}).With("node", int(id)),
		Timeline:     &f.inspected.Timeline,
		ClientList:   &n.clientList,
		Cluster:      f.inspected,
		Intercept: func(mux *protocol.Mux, image func() *metadata.Image) {
			f.rules.Wrap(mux, id, image)
			f.tracer.Wrap(mux, id, image)
			if f.barrier != nil {
				f.barrier.Wrap(mux, image)
			}
		},
	}
	if f.barrier != nil {
		options.CheckConsole = f.barrier.Check
	}
	for i, l := range n.listeners {
		l = r.network.Adopt(l)
		if i < len(n.config.Listeners) {
			options.Listeners = append(options.Listeners, l)
		} else {
			options.QuorumListener = f.limited(l, n.config.Limits.Links)
		}
	}
	if f.opts.Simulate != nil {
		f.opts.Simulate(&options)
	}
	n.dir, n.listeners = nil, nil
	r.Node, err = broker.Start(options)
	if err != nil {
		f.network.Sever(r.network)
		return err
	}
	n.run.Store(r)
	f.watchers.Go(func() {
		select {
		case <-r.Failed():
			// A failure that a kill or an injected full disk has caused does not end the fleet.
			// Healing the fault restarts the node.
			if !r.muted.Load() && !n.disk.Full.Load() {
				f.end(n.wrapError(r.Err()))
			}
		case <-r.ended:
		case <-f.life.Done():
		}
	})
	return nil
}

// kill ends a run as kill -9 would: from then on it sends, writes and logs nothing.
func (f *Fleet) kill(n *node) {
	r := n.run.Load()
	r.muted.Store(true)
	f.network.Sever(r.network) // The network goes first, or clients would be sent disk errors.
	r.cutDisk()
	f.reserve(n)
	_ = f.closeRun(n) // It fails, because the disk is cut off.
}

// stop ends a run cleanly.
func (f *Fleet) stop(ctx context.Context, n *node, handOver bool) {
	if handOver {
		ctx, cancel := f.whileAlive(ctx)
		defer cancel()
		n.run.Load().Handover(ctx)
	}
	if err := f.closeRun(n); err != nil {
		f.logger.Warn("the stop was not clean", "node", int(n.config.ID), "cause", err)
	}
	f.reserve(n)
}

// closeRun closes a run, and keeps the metadata that it knew.
func (f *Fleet) closeRun(n *node) error {
	r := n.run.Load()
	close(r.ended)
	f.keepTransactions(r)
	err := r.Close()
	f.network.Sever(r.network)
	f.Metadata()
	n.run.Store(nil)
	return err
}

// reserve keeps the ports of a node that is down from being given to others, where the network can.
func (f *Fleet) reserve(n *node) {
	network, ok := f.opts.Network.(protocol.Reserver)
	if !ok {
		return
	}
	for _, addr := range n.bound {
		// If another program has taken the port, it may be gone by the restart. If not, the restart reports it.
		if reservation, err := network.Reserve(addr); err == nil {
			n.reserved = append(n.reserved, reservation)
		}
	}
}

// startAgain starts nodes that are down. All of them listen before any starts, so that none finds
// the port of another closed and treats that node as dead.
// If prepare is not nil, each node's open directory goes through it first.
func (f *Fleet) startAgain(down []*node, prepare func(*datadir.Dir) error) error {
	acquired := f.each(down, func(n *node) error {
		err := f.reacquire(n)
		if err == nil && prepare != nil {
			err = prepare(n.dir)
		}
		if err != nil {
			err = errors.Join(err, n.release())
			f.reserve(n)
		}
		return err
	})
	return errors.Join(acquired, f.each(down, func(n *node) error {
		if n.dir == nil {
			return nil
		}
		err := f.launch(n, len(f.nodes) > 1)
		if err != nil {
			f.reserve(n)
		}
		return err
	}))
}

func (f *Fleet) reacquire(n *node) error {
	for _, addr := range n.bound {
		l, err := f.opts.Network.Listen(addr)
		if err != nil {
			return fmt.Errorf("cannot bind its address again: %w: free it, and restart the node", err)
		}
		n.listeners = append(n.listeners, l)
	}
	n.unreserve()
	return n.openDir()
}

func (n *node) unreserve() {
	for _, reservation := range n.reserved {
		reservation.Close()
	}
	n.reserved = nil
}

// release gives back what is held for a node that does not run.
func (n *node) release() error {
	n.unreserve()
	for _, l := range n.listeners {
		l.Close()
	}
	dir := n.dir
	n.listeners, n.dir = nil, nil
	if dir == nil {
		return nil
	}
	return dir.Close()
}

// mutingHandler is a log handler that can be silenced.
type mutingHandler struct {
	slog.Handler
	muted *atomic.Bool
}

func (h mutingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.muted.Load() && h.Handler.Enabled(ctx, level)
}

// Handle checks again, because a logger whose level a client has set does not ask Enabled.
func (h mutingHandler) Handle(ctx context.Context, r slog.Record) error {
	if h.muted.Load() {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h mutingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mutingHandler{h.Handler.WithAttrs(attrs), h.muted}
}

func (h mutingHandler) WithGroup(name string) slog.Handler {
	return mutingHandler{h.Handler.WithGroup(name), h.muted}
}
