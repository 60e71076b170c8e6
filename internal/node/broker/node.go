// Package broker wires one node together: its member of the quorum, its controller and, unless it
// is a controller only, its replicas and its Kafka listeners. It has no logic of its own.
//
// It is part of the broker's insides and may change in any release.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/loggers"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/advertise"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/handlers"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/internal/observe/timeline"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/kserve-broker/kserve/security"
	"github.com/kserve-broker/kserve/security/quota"
)

// Options are what a node is made from.
type Options struct {
	Config *config.Node
	FS     vfs.FS
	Dir    *datadir.Dir
	// Store is the tier's, or nil. It outlives the node.
	Store  objstore.Store
	Dialer protocol.Dialer
	Logger *slog.Logger
	// Codecs may be nil, for a broker that shares none with others.
	Codecs *record.Codecs
	// Listeners are bound, one for each of Config.Listeners.
	Listeners []net.Listener
	// QuorumListener is bound, or nil unless the node may vote.
	QuorumListener net.Listener
	Outside        Outside
	// Joining says that a cluster exists, so that the node must not found one.
	Joining bool
	// MultiProcess says that other processes may run nodes of the cluster.
	MultiProcess bool
	// LastReset is what the latest reset of the cluster has left for the transaction coordinator.
	LastReset txn.Reset
	// Intercept, if set, may wrap a broker's handlers before its listeners serve them.
	Intercept func(mux *protocol.Mux, image func() *metadata.Image)
	// CheckConsole, if set, may refuse a request that the console of any process makes of this broker.
	CheckConsole func(*metadata.Image, kmsg.Request) error
	// Support, if set, is what the node claims to support, so that a test can stand in for an older release.
	Support *metadata.Support
	// Timeline, if set, is told what the node learns of the cluster.
	Timeline *timeline.Timeline
	// Cluster, if set, is the whole cluster as the node's process sees it.
	Cluster *inspect.Cluster
	// ClientList, if set, has the clients of the broker's earlier runs, and is given those of this one.
	ClientList *traffic.ClientList
}

// Node is one running node.
type Node struct {
	opts       Options
	store      *metadata.Store
	disk       *vfs.Watch // wraps the disk, and replaces it in opts.FS
	guard      *security.NodeGuard
	quorum     *quorum.Node
	controller *controller.Controller
	feed       *timeline.Feed
	loggers    *loggers.Set // wraps the logger, and replaces it in opts.Logger
	// These four are nil on a node that is a controller only.
	roles     *roles
	member    *membership.Member
	meter     *traffic.Recorder
	telemetry *telemetry.Receiver
	// These two are set before serving is closed.
	server *protocol.Server
	ownMux func() *protocol.Mux // for Ask

	inspected *query.Node // set before wired is closed

	assembled, serving, failed chan struct{}
	life                       context.Context
	stop                       context.CancelFunc
	asking                     sync.Mutex // keeps an Ask from starting once life has ended
	done                       sync.WaitGroup
	close                      func() error
}

// Start starts a node, without waiting for its cluster. The node owns the listeners and the
// directory, even if it fails to start.
func Start(opts Options) (*Node, error) {
	ctx, stop := context.WithCancel(context.Background())
	named := newLoggers(opts.Logger)
	opts.Logger = named.Logger()
	disk := newDiskWatch(opts)
	opts.FS = disk
	n := &Node{opts: opts, disk: disk, loggers: named, store: metadata.NewStore(), life: ctx, stop: stop}
	n.assembled, n.serving, n.failed = make(chan struct{}), make(chan struct{}), make(chan struct{})
	n.close = sync.OnceValue(n.shutDown)
	err := n.startGuard()
	var stored *quorum.Stored
	if err == nil {
		stored, err = n.openQuorum()
	}
	if err == nil && opts.Config.IsBroker {
		err = n.startBroker()
	}
	if err == nil {
		err = n.checkStored(stored)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	disk.Check()
	n.writeMetaProperties()
	n.quorum.Join()
	n.buildInspected()
	n.done.Go(func() { n.watchDisk(ctx) })
	n.done.Go(func() { n.serve(ctx) })
	n.done.Go(func() {
		if n.awaitQuorum(ctx, func(s quorum.Status) bool { return s.Err != nil }) {
			close(n.failed)
		}
	})
	return n, nil
}

func (n *Node) startGuard() (err error) {
	o := n.opts
	n.guard, err = security.New(security.Options{Config: o.Config, Image: n.store.Image, Dialer: o.Dialer, Logger: o.Logger})
	if err != nil && o.QuorumListener != nil {
		o.QuorumListener.Close()
	}
	return err
}

func (n *Node) openQuorum() (stored *quorum.Stored, err error) {
	o, cfg := n.opts, n.opts.Config
	c := controller.New(controller.Options{
		Config: cfg, Store: n.store, Dialer: o.Dialer, Logger: o.Logger,
		Directory: n.directory, PeerAddr: peerAddr(o), Support: o.support(), Mutations: quota.NewMutations(cfg),
	})
	n.feed = timeline.NewFeed(o.Timeline, cfg.ID, cfg.ElectionTimeout)
	n.store.OnApply = n.feed.Applied
	addr, guessed := cfg.QuorumAdvertisedAddr()
	n.quorum, stored, err = quorum.Open(quorum.Options{
		NodeID: cfg.ID, DirectoryID: o.Dir.ID(), ClusterID: o.Dir.ClusterID(), Voters: cfg.FirstVoters(),
		Bootstrap: cfg.QuorumBootstrap, Addr: addr, AddrGuessed: guessed, RecordedVoters: c.RecordedVoters,
		Joining: o.Joining, NewClusterID: cfg.NewClusterID,
		FS: o.FS, Dir: o.Dir.QuorumPath(), Listener: o.QuorumListener,
		Dialer: n.guard.QuorumDialer(), Admit: n.guard.AdmitNode, Mutual: n.guard.AuthorizesNodes(),
		ElectionTimeout: cfg.ElectionTimeout, SnapshotBytes: cfg.SnapshotBytes, Logger: o.Logger,
		Machine: stateMachine{n.store, o.Dir}, SaveClusterID: n.saveClusterID, Serve: c.Serve, Answer: n.routeQuery,
		Elected: n.feed.Elected, InTouch: n.feed.InTouch,
		Introduce: c.Introduce, CheckPeer: c.CheckPeer, IsCopy: c.IsCopy, IsUnused: n.hasNoTopics,
		AwaitLearners: o.MultiProcess && len(cfg.FirstVoters()) == 1 && (!cfg.IsBroker || len(cfg.QuorumBootstrap) > 1),
	})
	if err == nil {
		n.controller = c
		c.Start(n.quorum)
	}
	return stored, err
}

func (n *Node) startBroker() error {
	o, client := n.opts, controller.NewClient(n.quorum)
	o.Dialer = n.guard.BrokerDialer()
	stop := o.Dir.CleanStop()
	replicas, err := replica.Open(replica.Options{
		Config: o.Config, FS: o.FS, Dir: o.Dir.Path(), Controller: client, Store: o.Store,
		Dialer: fault.AsFollower(o.Dialer), Logger: o.Logger,
		CleanStop: stop.Marked && stop.Epoch >= 0, CopySign: signOfCopy(o), SharedCodecs: o.Codecs,
	})
	if err != nil {
		return err
	}
	n.member = membership.New(membership.Options{
		Config: o.Config, Registration: registration(o, stop), Store: n.store, Controller: client, Logger: o.Logger,
		Disk: n.disk.Condition, SendToVoters: n.quorum.SendToVoters,
	})
	n.feed.CountFrom(n.member.Registration.Broker.Incarnation)
	var listeners []string
	for _, l := range o.Config.Listeners {
		listeners = append(listeners, l.Name)
	}
	n.meter = traffic.NewRecorder(cmp.Or(o.ClientList, new(traffic.ClientList)), n.member.Image, listeners...)
	n.telemetry = telemetry.NewReceiver(o.Config, replicas.Codecs())
	n.roles = newRoles(o, replicas, n.member, quorumView{n.quorum, n.store}, handlers.NewTopicAuthorizer(n.guard.ACLs))
	n.member.Start(n.roles)
	return nil
}

// serve opens the listeners once the node has joined the quorum and, if it is a broker, is registered and unfenced.
// Until then, connections wait in their backlog.
func (n *Node) serve(ctx context.Context) {
	if !n.awaitQuorum(ctx, n.inQuorum) {
		return
	}
	if cfg := n.opts.Config; cfg.IsBroker {
		if n.member.Await(ctx, func(image *metadata.Image) bool { return n.member.CheckActive(image) == nil }) != nil {
			return
		}
		status, _ := n.quorum.Status()
		if want := cfg.NewClusterID; want != "" && want != status.ClusterID {
			n.opts.Logger.Warn("the cluster keeps the id that it was founded with", "id", status.ClusterID, "configured", want)
		}
		broker := &handlers.Broker{
			Config: cfg, ClusterID: status.ClusterID, Member: n.member,
			Replicas: n.roles.Manager, Groups: n.roles.groups, Txns: n.roles.txns, Shares: n.roles.shares,
			ACLs: n.guard.ACLs, Quotas: quota.NewManager(cfg, n.opts.Logger), Addresses: advertise.New(cfg, n.opts.Logger),
			Telemetry: n.telemetry, Loggers: n.loggers, SharePartitions: n.roles.sharePartitions,
			DiskTrouble: n.diskTrouble, Problems: n.problems, APIs: protocol.APIs(),
		}
		n.ownMux = sync.OnceValue(func() *protocol.Mux { return handlers.Routes(broker) })
		mux := handlers.Routes(broker)
		if n.opts.Intercept != nil {
			n.opts.Intercept(mux, n.member.Image)
		}
		mux.CloseAfter(n.mayBeOutdated)
		n.server = protocol.NewServer(protocol.ServerOptions{
			Mux: mux, Arrived: broker.Addresses.Arrived, Observe: n.meter.Observe, AdmitPeer: n.member.AdmitPeer,
			MemoryBytes:   int64(cfg.Limits.Memory),
			Connections:   protocol.ConnectionLimits{Clients: cfg.Limits.Clients, Peers: cfg.Limits.Peers, Remedy: cfg.Limits.Remedy},
			MaxFrameBytes: cfg.MaxRequestBytes, BudgetBytes: cfg.RequestBudgetBytes,
			IdleTimeout: cfg.Security.IdleTimeout, Logger: n.opts.Logger,
		})
		for i, l := range n.opts.Listeners {
			name := cfg.Listeners[i].Name
			n.server.Serve(name, l, n.guard.Listener(name))
		}
	}
	close(n.serving)
	if err := n.opts.Dir.ClearCleanStop(); err != nil {
		n.opts.Logger.Warn("cannot remove the marker of the last clean stop", "error", err)
	}
}

// inQuorum reports whether the quorum has a leader and, if this node is meant to vote, it votes.
func (n *Node) inQuorum(s quorum.Status) bool {
	return s.Leader != ids.NoNode && (s.Votes || !s.Listed)
}

func (n *Node) awaitQuorum(ctx context.Context, condition func(quorum.Status) bool) bool {
	for {
		status, changed := n.quorum.Status()
		if condition(status) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// Metadata returns the newest committed metadata that the node knows.
func (n *Node) Metadata() *metadata.Image { return n.store.Image() }

// Close stops the node, syncs its logs and, if that succeeds, marks the stop as clean.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() (err error) {
	n.asking.Lock()
	n.stop()
	n.asking.Unlock()
	n.done.Wait()
	if n.server != nil {
		n.server.Close()
	} else {
		for _, l := range n.opts.Listeners {
			l.Close()
		}
	}
	if n.member != nil {
		n.member.Close()
	}
	if n.controller != nil {
		n.controller.Close()
		n.quorum.Close()
	}
	if n.feed != nil {
		n.feed.Close()
	}
	if n.roles != nil {
		err = n.roles.Close()
	}
	if errors.Is(err, replica.ErrFailureUnreported) {
		// The stop has lost nothing. Without a marker, the controller distrusts all replicas of the next run.
		n.opts.Logger.Warn("the next start will check the logs, as after a crash", "reason", err)
		return n.opts.Dir.Close()
	}
	synced := err == nil || errors.Is(err, log.ErrNoRoomForCheckpoint)
	// A run that never registered has opened no log, so the marker that it found still holds.
	if err == nil && n.member != nil && n.member.Epoch() != metadata.NoBrokerEpoch {
		err = n.opts.Dir.MarkCleanStop(int64(n.member.Epoch()))
	}
	return errors.Join(explainStop(err, n.opts.Dir.Path(), synced), n.opts.Dir.Close())
}
