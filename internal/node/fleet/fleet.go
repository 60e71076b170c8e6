// Package fleet owns the nodes of one process and its one console. It turns one node's settings
// into those of several, takes every port and directory before any node starts, and stops the
// nodes together.
//
// It is part of the broker's insides and may change in any release.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/node/limits"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/internal/state/reset"
	"github.com/kserve-broker/kserve/internal/state/seed"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Options describes a fleet.
type Options struct {
	// Config holds the first node's settings, from which those of the others are derived. The fleet does not change it.
	Config *config.Node
	// Brokers is how many brokers to run; 0 means 1. With Config.Voters, both counts must be 0.
	Brokers int
	// Controllers is how many controller-only nodes to run. With 0, a single broker is its own
	// controller and several get one beside them.
	Controllers int

	FS      vfs.FS
	Network protocol.Network
	Logger  *slog.Logger
	// Limits are those of the process, which the nodes share.
	Limits limits.Process

	// HTTPAddr is where the console listens; empty for no console.
	HTTPAddr string
	// HTTPOptional makes a console that cannot listen a warning instead of an error.
	HTTPOptional bool
	// HTTPToken guards the console's API. If it is empty and one is needed, the fleet makes one.
	HTTPToken string
	// MetricsToken is the same for /metrics alone.
	MetricsToken string

	// Seed is what the cluster starts with, and is reset to.
	Seed seed.Seed

	// Simulate, if set, may change the options of each node just before it starts. The simulator uses it to
	// put in an object store that fails, or to have a node pass for an older release.
	Simulate func(*broker.Options)
}

// Fleet is a set of running nodes. It is safe for concurrent use.
type Fleet struct {
	opts         Options
	logger       *slog.Logger
	nodes        []*node // brokers in id order, then controllers; fixed once started is closed
	wholeCluster bool    // no node of the cluster runs in another process
	addrs        []string
	httpAddr     string
	caFile       string
	rootLock     io.Closer      // nil if a node has the data directory itself
	store        objstore.Store // the tier's, or nil
	console      *web.Server
	access       *access // who may use the console; nil until the console is open
	inspected    *inspect.Cluster
	shares       limits.Shares
	codecs       *record.Codecs // shared by the brokers under a memory limit, else nil

	started chan struct{} // closed once every node has been started
	ready   chan struct{} // closed once the fleet has first been able to serve

	// life ends when a node fails, with its error as the cause, or with errStopping.
	life     context.Context
	end      context.CancelCauseFunc
	watchers sync.WaitGroup

	seeded  *metadata.Image // the metadata after the seed was applied; nil with no seed, and fixed once ready is closed
	barrier *reset.Barrier  // holds clients' writes back until the seed is applied; nil with no seed
	// stopWritingRecords ends the writing of the seed's records that the start had to leave for later. It is nil if
	// there were none, and is fixed once ready is closed.
	stopWritingRecords func()

	rules   *rules.Set
	tracer  *trace.Tracer
	network fault.Network

	// control holds a token while nodes or faults are being changed. It guards lastFaultID, lastReset
	// and, once the fleet is ready, what the nodes hold.
	control     chan struct{}
	lastFaultID int
	lastReset   txn.Reset
	inherited   atomic.Bool // the data directory holds data from before this start

	mu     sync.Mutex
	faults []fault.Fault   // the faults of nodes; rules holds those of requests
	newest *metadata.Image // the newest metadata that any run has been seen to know
	// transactions has the latest snapshot of each partition of __transaction_state, from runs that have ended since the last reset.
	transactions map[int32]txn.Snapshot

	closing  chan struct{} // holds a token while a Close is at work; guards closed and closeErr
	closed   bool
	closeErr error
}

// Start starts the nodes and returns without waiting for their cluster. If it fails, it holds no
// port and no lock afterwards.
func Start(o Options) (*Fleet, error) {
	nodes, err := plan(o.Config, o.Brokers, o.Controllers)
	if err != nil {
		return nil, err
	}
	if err := checkSeed(o, nodes); err != nil {
		return nil, err
	}
	f := &Fleet{
		opts: o, logger: o.Logger, nodes: nodes, wholeCluster: !o.Config.IsNetworked(),
		started: make(chan struct{}), ready: make(chan struct{}), closing: make(chan struct{}, 1),
		control: make(chan struct{}, 1), newest: metadata.Empty(),
		rules: rules.NewSet(protocol.APIs()), tracer: trace.NewTracer(protocol.APIs()),
	}
	f.inherited.Store(datadir.HoldsData(o.FS, o.Config.DataDir))
	if err := f.shareLimits(); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		n.disk.FS = o.FS
	}
	if settings := o.Config.Tier.Store; settings.URL != "" {
		store, err := objstore.Open(settings.URL, o.FS, settings.Options)
		if err != nil {
			return nil, fmt.Errorf("remote.log.storage.url: %w", err)
		}
		f.store = objstore.Watched(store)
	}
	if !o.Seed.Empty() {
		f.barrier = reset.NewBarrier(&o.Seed.State)
	}
	if o.Seed.HasRecords() {
		f.network.BarClients(f.wholeCluster) // so that no consumer sees only a part of the seed's records
	}
	f.inspected = &inspect.Cluster{Process: f}
	f.life, f.end = context.WithCancelCause(context.Background())
	if err := f.start(o); err != nil {
		_ = f.Close() // The failure to start is the error to report.
		return nil, err
	}
	f.watch()
	return f, nil
}

func (f *Fleet) start(o Options) error {
	// Ports come before directories, because a port can be given back if the start fails, while a new directory would stay.
	if err := f.bind(o.Network); err != nil {
		return err
	}
	httpErr := f.startConsole(o)
	if httpErr != nil && !o.HTTPOptional {
		return httpErr
	}
	if err := f.openDirs(o.FS, o.Config.DataDir); err != nil {
		return err
	}
	if err := f.applyPreset(o.FS, o.Config.DataDir); err != nil {
		return err
	}
	if o.Config.Security.AutoTLS {
		if err := f.makeCertificate(o.FS, o.Config.DataDir); err != nil {
			return err
		}
	}
	if err := f.openConsole(o); err != nil {
		return err
	}
	if httpErr != nil {
		f.logger.Warn("running without HTTP", "cause", httpErr)
	}
	if o.Controllers == 2 {
		f.logger.Warn("two controllers cannot fail over, as each needs the other for a majority: use one or three")
	}
	return f.startNodes()
}

func (f *Fleet) startNodes() error {
	// A controller with an empty disk must not found a second cluster beside nodes that know of one.
	joining := len(f.nodes) > 1 && slices.ContainsFunc(f.nodes, func(n *node) bool { return n.dir.ClusterID() != "" })
	f.inspected.ClientLists = map[ids.Node]*traffic.ClientList{}
	for _, n := range f.nodes {
		f.inspected.ClientLists[n.config.ID] = &n.clientList
		n.clientList.Began = time.Now()
		n.clientList.Restarted = f.inherited.Load()
	}
	errs := f.each(f.nodes, func(n *node) error { return f.launch(n, joining) })
	if errs == nil {
		close(f.started)
	}
	return errs
}

// each runs do for the nodes at once. It logs every error but the first, which it returns.
func (f *Fleet) each(nodes []*node, do func(*node) error) error {
	errs := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, n := range nodes {
		all.Go(func() { errs[i] = n.wrapError(do(n)) })
	}
	all.Wait()
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	for _, err := range errs[1:] {
		f.logger.Error(err.Error())
	}
	return errs[0]
}

// Addrs returns each broker's first listener as bound, in id order. A process that is only a
// controller has its quorum listener instead.
func (f *Fleet) Addrs() []string { return slices.Clone(f.addrs) }

// HTTPAddr returns the console's address as bound, or "" if there is no console.
func (f *Fleet) HTTPAddr() string { return f.httpAddr }

// Close stops the nodes cleanly, and the console last. Every call returns the same result.
func (f *Fleet) Close() error {
	// When the whole cluster stops there is nobody to hand over to, and a node that has failed or
	// never served has nothing to hand over.
	handOver := !f.wholeCluster && isClosed(f.ready) && f.life.Err() == nil
	return f.shutDown(func(n *node) error { return f.closeNode(n, handOver) })
}

// CloseWithoutHandover is Close for a process whose peers in other processes all stop at the same time.
func (f *Fleet) CloseWithoutHandover() error {
	return f.shutDown(func(n *node) error { return f.closeNode(n, false) })
}

// Kill is Close, except that it ends each node as the fault [fault.Kill] does, even one that is not ready or has failed.
func (f *Fleet) Kill() error {
	return f.shutDown(func(n *node) error {
		if n.run.Load() != nil {
			f.kill(n)
		}
		return n.release()
	})
}

// shutDown ends the fleet, and calls end for each node. Only its first call has an effect.
func (f *Fleet) shutDown(end func(*node) error) error {
	f.closing <- struct{}{}
	defer func() { <-f.closing }()
	if f.closed {
		return f.closeErr
	}
	f.closed = true
	f.end(errStopping)
	f.control <- struct{}{} // It is never released, so that no fault is injected or healed from now on.
	f.watchers.Wait()
	// The controllers go first. They would otherwise fence each broker that stops before them, and shrink the ISRs.
	for _, brokers := range []bool{false, true} {
		nodes := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return n.config.IsBroker != brokers })
		f.closeErr = errors.Join(f.closeErr, f.each(nodes, end))
	}
	if f.store != nil {
		f.store.Close()
	}
	if f.rootLock != nil {
		f.closeErr = errors.Join(f.closeErr, f.rootLock.Close())
	}
	if f.console != nil {
		f.console.Close()
	}
	return f.closeErr
}

func (f *Fleet) closeNode(n *node, handOver bool) error {
	r, absent := f.running(n)
	if r == nil {
		return n.release()
	}
	if n.disk.Full.Swap(false) && r.Err() != nil {
		f.kill(n) // The full disk made the node fail, so it cannot stop cleanly.
		return n.release()
	}
	if handOver && absent == nil {
		r.Handover(context.Background()) // It has its own timeout.
	}
	return f.closeRun(n)
}

func (n *node) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %d: %w", n.config.ID, err)
}
