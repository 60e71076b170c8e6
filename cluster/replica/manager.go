package replica

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/tier"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Controller is what replicas ask of the controller. See [controller.Client].
type Controller interface {
	AlterPartition(context.Context, controller.ISRChanges) ([]error, error)
	ReportFailures(context.Context, controller.Failures) (index uint64, err error)
	tier.Controller
}

// Options are what a manager is made from.
type Options struct {
	Config     *config.Node
	FS         vfs.FS
	Dir        string
	Controller Controller
	// CleanStop says that the directory has a clean-stop marker which agrees with its checkpoint.
	CleanStop bool
	// Store is the object store for tiered topics, or nil.
	Store objstore.Store
	// CopySign says whether the directory's files look like a copy, whose original may use the same store.
	CopySign tier.CopySign
	// SharedCodecs, if set, are used instead of codecs of the manager's own.
	SharedCodecs *record.Codecs
	// Verifier may be set later, but before the first request.
	Verifier TxnVerifier
	Dialer   protocol.Dialer
	Logger   *slog.Logger
}

// Manager holds a broker's replicas.
type Manager struct {
	Options
	// Tier does the work for tiered topics.
	Tier *tier.Manager

	codecs *record.Codecs
	logs   *log.Manager
	// image is the one being applied, or else the last one applied.
	image atomic.Pointer[metadata.Image]
	// epoch is this run's broker epoch, set before the first partition exists.
	epoch metadata.BrokerEpoch

	applyMu    sync.Mutex // guards the next five fields, and serialises all changes of role
	topics     map[metadata.UUID]*hostedTopic
	fetchers   map[ids.Node]*fetcher
	undisposed map[log.ID]disposal         // logs that could not be deleted or set aside yet
	recovered  map[log.ID]*log.OpenRequest // the logs that loadLogs opened, while the first image is applied
	isrChanges int                         // the ISR changes in the image being applied

	mu           sync.RWMutex // guards the next four fields
	partitions   map[metadata.PartitionID]*Partition
	leaderless   map[*Partition]struct{}
	disputes     map[*Partition]record.Epoch // the leader epoch in which each refused to cut committed records
	topicVolumes map[string]*volumeCounter

	sessions  sessionCache
	behind    *workset.Set[*Partition] // led here, with an in-sync follower short of the log end
	proposing *workset.Set[*Partition] // led here, with an ISR that may need to change
	failed    *workset.Set[*Partition] // offline here
	reports   chan struct{}

	leaderThrottle, followerThrottle throttle
	// warnedAt is when a recurring error was last logged, in Unix nanoseconds.
	warnedAt atomic.Int64
	volume   volumeCounter
	stalled  atomic.Bool

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup
}

// Open finds the logs on disk. The manager takes no role, and deletes nothing, until [Manager.Apply].
func Open(opts Options) (*Manager, error) {
	m := &Manager{
		Options:      opts,
		codecs:       cmp.Or(opts.SharedCodecs, record.NewCodecs()),
		epoch:        metadata.NoBrokerEpoch,
		topics:       map[metadata.UUID]*hostedTopic{},
		fetchers:     map[ids.Node]*fetcher{},
		undisposed:   map[log.ID]disposal{},
		partitions:   map[metadata.PartitionID]*Partition{},
		leaderless:   map[*Partition]struct{}{},
		disputes:     map[*Partition]record.Epoch{},
		topicVolumes: map[string]*volumeCounter{},
		sessions:     newSessionCache(opts.Config),
		behind:       workset.New[*Partition](),
		proposing:    workset.New[*Partition](),
		failed:       workset.New[*Partition](),
		reports:      make(chan struct{}, 1),
	}
	m.image.Store(metadata.Empty())
	var err error
	m.logs, err = log.OpenManager(log.ManagerOptions{
		FS: opts.FS, Dir: opts.Dir, Codecs: m.codecs, Logger: opts.Logger, CleanStop: opts.CleanStop,
		CheckpointInterval: opts.Config.CheckpointInterval, Cleanup: opts.Config.Cleanup, Failed: m.logFailed,
		Replicas: purgeLimits{m}, MaxOpenFiles: opts.Config.Limits.Files, Memory: opts.Config.Limits.Memory, Heap: opts.Config.Limits.Heap,
	})
	if err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.Tier = tier.NewManager(m.ctx, tier.Options{
		Config: m.Config, Store: m.Store, CopySign: m.CopySign, Codecs: m.codecs, Controller: m.Controller, Logger: m.Logger,
		Image: m.Image, Sender: m.sender, Hosted: m.hostedForTier, MayWarn: m.mayWarn,
	})
	m.done.Go(m.runLagChecks)
	m.done.Go(m.runAlterPartition)
	m.done.Go(m.runRepairs)
	return m, nil
}

// Close stops replicating and syncs every log. All requests and calls of Apply must have ended. A nil result means that
// each replica which the controller trusts is whole on disk.
func (m *Manager) Close() error {
	m.stop()
	m.done.Wait()
	m.Tier.Close()
	err := m.logs.Close()
	if err != nil && !errors.Is(err, log.ErrNoRoomForCheckpoint) {
		return err
	}
	return cmp.Or(m.unreportedFailure(), err)
}

// Partition returns this broker's replica of a partition, or the error that a client gets.
func (m *Manager) Partition(id metadata.PartitionID) (*Partition, error) {
	if m.HandedOver(id) {
		return nil, errHandedOver
	}
	if p := m.hosted(id); p != nil {
		return p, nil
	}
	switch t := m.image.Load().Topic(id.Topic); {
	case t == nil:
		return nil, kerr.UnknownTopicID
	case t.Partition(id.Index) == nil:
		return nil, kerr.UnknownTopicOrPartition
	default:
		return nil, kerr.NotLeaderForPartition
	}
}

// Partitions lists this broker's replicas, in no order.
func (m *Manager) Partitions() []*Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]*Partition, 0, len(m.partitions)), maps.Values(m.partitions))
}

// hosted returns this broker's replica of a partition, or nil.
func (m *Manager) hosted(id metadata.PartitionID) *Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.partitions[id]
}

func (m *Manager) sender() controller.Sender {
	return controller.Sender{ID: m.Config.ID, Epoch: m.epoch}
}

// Image returns the metadata that the replicas are acting on. It may be a step ahead of what the
// broker tells clients, and so knows why a replica has just refused a request.
func (m *Manager) Image() *metadata.Image { return m.image.Load() }
