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

// run is a node from one start to its end. It has its own view of the network, the disk and the
// log, so that it can lose them all as a dying process does.
type run struct {
	*broker.Node
	network *fault.View
	cutDisk func()
	muted   atomic.Bool
	ended   chan struct{}
}

// openDir opens and locks the member's directory, on the view of the disk that its next run has.
func (m *member) openDir() (err error) {
	m.view, m.cutView = vfs.Cuttable(&m.disk)
	m.dir, err = datadir.Open(m.view, m.config.DataDir, m.config.ID)
	return err
}

// launch starts a run with the listeners and the directory that the member holds.
func (f *Fleet) launch(m *member, joining bool) (err error) {
	id := m.config.ID
	r := &run{network: f.board.View(int32(id), f.opts.Network), cutDisk: m.cutView, ended: make(chan struct{})}
	options := broker.Options{
		Config: m.config, FS: m.view, Dir: m.dir, Store: f.store, Dialer: r.network, Joining: joining, Outside: m.outside,
		Scattered: !f.wholeCluster,
		Codecs:    f.codecs,
		Logger:    slog.New(mutable{f.logger.Handler(), &r.muted}).With("node", int(id)),
		Timeline:  &f.inspected.Timeline,
		Roster:    &m.roster,
		Cluster:   f.inspected,
		Intercept: func(mux *protocol.Mux, image func() *metadata.Image) {
			f.rules.Wrap(mux, id, image)
			f.tracer.Wrap(mux, id, image)
			if f.gate != nil {
				f.gate.Wrap(mux, image)
			}
		},
	}
	if f.gate != nil {
		options.CheckConsole = f.gate.Check
	}
	for i, l := range m.listeners {
		l = r.network.Adopt(l)
		if i < len(m.config.Listeners) {
			options.Listeners = append(options.Listeners, l)
		} else {
			options.QuorumListener = f.limited(l, m.config.Limits.Links)
		}
	}
	if f.opts.Simulate != nil {
		f.opts.Simulate(&options)
	}
	m.dir, m.listeners = nil, nil
	r.Node, err = broker.Start(options)
	if err != nil {
		f.board.Sever(r.network)
		return err
	}
	m.run.Store(r)
	f.watchers.Go(func() {
		select {
		case <-r.Failed():
			// What a fault has brought about, its healing undoes.
			if !r.muted.Load() && !m.disk.Full.Load() {
				f.end(m.blame(r.Err()))
			}
		case <-r.ended:
		case <-f.life.Done():
		}
	})
	return nil
}

// kill ends a run as kill -9 would: it says nothing more, and writes nothing more.
func (f *Fleet) kill(m *member) {
	r := m.run.Load()
	r.muted.Store(true)
	f.board.Sever(r.network) // first, or clients would hear of the missing disk
	r.cutDisk()
	f.reserve(m)
	_ = f.finish(m) // it fails, being cut off
}

// stop ends a run cleanly.
func (f *Fleet) stop(ctx context.Context, m *member, handOver bool) {
	if handOver {
		ctx, cancel := f.whileAlive(ctx)
		defer cancel()
		m.run.Load().Handover(ctx)
	}
	if err := f.finish(m); err != nil {
		f.logger.Warn("the stop was not clean", "node", int(m.config.ID), "cause", err)
	}
	f.reserve(m)
}

// finish closes a run, and keeps the metadata that it knew.
func (f *Fleet) finish(m *member) error {
	r := m.run.Load()
	close(r.ended)
	f.keepTransactions(r)
	err := r.Close()
	f.board.Sever(r.network)
	f.Metadata()
	m.run.Store(nil)
	return err
}

// reserve keeps the ports of a node that is down from being given to others, where the network can.
func (f *Fleet) reserve(m *member) {
	network, ok := f.opts.Network.(protocol.Reserver)
	if !ok {
		return
	}
	for _, addr := range m.bound {
		// Whoever has taken the port may be gone by the restart, which otherwise says so.
		if reservation, err := network.Reserve(addr); err == nil {
			m.reserved = append(m.reserved, reservation)
		}
	}
}

// revive starts members that are down. All of them listen before any starts, so that none takes
// another for dead. If prepare is not nil, each member's open directory goes through it first.
func (f *Fleet) revive(down []*member, prepare func(*datadir.Dir) error) error {
	acquired := f.each(down, func(m *member) error {
		err := f.reacquire(m)
		if err == nil && prepare != nil {
			err = prepare(m.dir)
		}
		if err != nil {
			err = errors.Join(err, m.release())
			f.reserve(m)
		}
		return err
	})
	return errors.Join(acquired, f.each(down, func(m *member) error {
		if m.dir == nil {
			return nil
		}
		err := f.launch(m, len(f.members) > 1)
		if err != nil {
			f.reserve(m)
		}
		return err
	}))
}

func (f *Fleet) reacquire(m *member) error {
	for _, addr := range m.bound {
		l, err := f.opts.Network.Listen(addr)
		if err != nil {
			return fmt.Errorf("cannot bind its address again: %w: free it, and restart the node", err)
		}
		m.listeners = append(m.listeners, l)
	}
	m.unreserve()
	return m.openDir()
}

func (m *member) unreserve() {
	for _, reservation := range m.reserved {
		reservation.Close()
	}
	m.reserved = nil
}

// release gives back what is held for a node that does not run.
func (m *member) release() error {
	m.unreserve()
	for _, l := range m.listeners {
		l.Close()
	}
	dir := m.dir
	m.listeners, m.dir = nil, nil
	if dir == nil {
		return nil
	}
	return dir.Close()
}

// mutable is a log handler that can be silenced.
type mutable struct {
	slog.Handler
	muted *atomic.Bool
}

func (h mutable) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.muted.Load() && h.Handler.Enabled(ctx, level)
}

func (h mutable) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mutable{h.Handler.WithAttrs(attrs), h.muted}
}

func (h mutable) WithGroup(name string) slog.Handler {
	return mutable{h.Handler.WithGroup(name), h.muted}
}
