// Package tier moves the older segments of a broker's partitions to an object store, and reads them from there (KIP-405).
// Its [Manager] is what Kafka calls the RemoteLogManager.
//
// The metadata image, not the store, says which segments a partition has in the tier. A leader uploads a segment and then
// has the controller commit it. Every replica deletes its own copy after that, once local retention allows. Nothing in the
// store is changed, and no segment is left to the store alone, before the cluster has checked that it owns the store.
//
// The package reaches a replica only through [Partition].
//
// Goroutines start when they are first needed. One schedules the tasks, which each work on one partition. One sweeps
// orphaned objects from the store, and one checks who owns the store.
//
// Locks: a partition's mutex guards its [State], and is taken before Manager.mu. No lock is held while the store or the
// controller is asked.
//
// The package is part of the broker's insides and may change in any release.
package tier

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// ErrNoStore is the error for any use of the tier on a broker that has no store.
var ErrNoStore = errcode.New(kerr.KafkaStorageError, "the topic is tiered, but this broker has no store: set remote.log.storage.url")

// Partition is what the tier needs of a replica. Two values are equal if they stand for the same replica.
type Partition interface {
	// WithLock calls f with the partition's mutex held.
	WithLock(f func(Replica))
	// WithLockUnlessStalled is like WithLock, but does nothing if a stalled disk may keep it from getting the mutex.
	WithLockUnlessStalled(f func(Replica))
	// FailIfBroken takes the replica offline if err says that its log has failed, and reports whether it did. It must be
	// called within WithLock.
	FailIfBroken(err error) bool
	// Rebuild calls change if needed reports true, both with the mutex held and while no role changes. The replica then
	// takes up the leading or fetching that had to wait for the change.
	Rebuild(needed func(Replica) bool, change func(Replica) error) error
}

// Replica is the state of a replica while its mutex is held.
type Replica struct {
	ID   metadata.PartitionID
	Name log.ID
	// Committed is what the controller has committed. It is nil once the replica has been removed.
	Committed *metadata.Partition
	Config    *config.Topic
	// Log is nil while the replica is offline.
	Log *log.Log
	// Leads says that the replica has taken up the leadership.
	Leads bool
	// Tier is nil unless the topic is tiered.
	Tier *State
}

// Controller is what the tier asks of the controller. See [controller.Client].
type Controller interface {
	ChangeTier(context.Context, controller.TierChange) error
	ClaimTier(context.Context, controller.TierClaim) (index uint64, err error)
	ReportFailures(context.Context, controller.Failures) (index uint64, err error)
}

// Options are what a manager is made from.
type Options struct {
	Config *config.Node
	// Store is nil if the broker has none.
	Store      objstore.Store
	CopySign   CopySign
	Codecs     *record.Codecs
	Controller Controller
	Logger     *slog.Logger

	// Image returns the metadata that the replicas act on.
	Image func() *metadata.Image
	// Sender names this run of the broker. It is not called before the first image.
	Sender func() controller.Sender
	// Hosted returns this broker's replica of a partition, or nil.
	Hosted func(metadata.PartitionID) Partition
	// MayWarn reports whether an error that recurs may be logged now.
	MayWarn func() bool
}

// Manager does a broker's work for its tiered partitions.
type Manager struct {
	Options
	// Reader reads from the store through a cache. It is nil if there is no store.
	Reader *remote.Reader

	// ownership is asked before anything is written to the store, deleted from it, or left to it alone.
	ownership *ownership
	// due holds the partitions that need a task before the next interval.
	due *workset.Set[Partition]
	// unswept holds the prefixes in the store under which there may be orphans.
	unswept *workset.Set[string]
	// unknownObjects is how many objects of other histories the last sweep of the whole cluster found. Only sweeps use it.
	unknownObjects int

	uploaded, failures          atomic.Int64
	startScheduler, startSweeps func()

	mu     sync.Mutex
	tiered map[Partition]struct{}

	ctx  context.Context
	done sync.WaitGroup
}

// NewManager returns a manager that works until the context ends.
func NewManager(ctx context.Context, opts Options) *Manager {
	m := &Manager{Options: opts, ctx: ctx, due: workset.New[Partition](), unswept: workset.New[string](), tiered: map[Partition]struct{}{}}
	m.ownership = newOwnership(m)
	m.startScheduler = sync.OnceFunc(func() { m.done.Go(m.runScheduler) })
	m.startSweeps = sync.OnceFunc(func() { m.done.Go(m.runSweeps) })
	if m.Store != nil {
		m.Reader = remote.NewReader(m.Store, m.Codecs, m.Config.Tier.CacheBytes, func(err error) {
			m.failures.Add(1)
			if m.MayWarn() {
				m.Logger.Warn("a read from the tier failed; its consumer is told to try again", "error", err)
			}
		})
	}
	return m
}

// Close waits for the manager's goroutines. The caller has ended the manager's context.
func (m *Manager) Close() {
	m.done.Wait()
	if m.Reader != nil {
		m.Reader.Close()
	}
}

// Update takes in what the controller has committed for a tiered partition. From then on the partition gets a task at
// every interval. The caller holds the partition's mutex.
func (m *Manager) Update(p Partition, r Replica, committed metadata.Tier) {
	if r.Leads && committed.Start > r.Tier.Start && r.Tier.Find(committed.Start) > 0 {
		m.sweepLater(m.Image().Stored(r.ID).Prefix()) // Retention has dropped whole segments.
	}
	if r.Leads && committed.End > r.Tier.End {
		workset.Signal(m.ownership.claimDue) // A new claim shows any copy from before this upload that it is behind.
	}
	r.Tier.Tier, r.Tier.lacks = committed, lacksNothing // PrepareLeader works the lack out again.
	m.mu.Lock()
	m.tiered[p] = struct{}{}
	m.mu.Unlock()
	m.startScheduler()
}

// Forget ends the tasks of a partition that has been removed or is no longer tiered.
func (m *Manager) Forget(p Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tiered, p)
}

// Schedule gives a partition a task as soon as possible.
func (m *Manager) Schedule(p Partition) { m.due.Add(p) }

func (m *Manager) partitions() []Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.tiered))
}

// scheduleAll gives every tiered partition a task.
func (m *Manager) scheduleAll() {
	for _, p := range m.partitions() {
		m.Schedule(p)
	}
}

// Commit asks the controller to change the tier of a partition that this broker leads in an epoch. NOT_LEADER_OR_FOLLOWER
// stands for any rejection that newer metadata explains.
func (m *Manager) Commit(ctx context.Context, epoch record.Epoch, change metadata.TierChange) error {
	ctx, cancel := context.WithTimeout(ctx, m.Config.SessionTimeout)
	defer cancel()
	err := m.Controller.ChangeTier(ctx, controller.TierChange{TierChange: change, Sender: m.Sender(), LeaderEpoch: epoch})
	switch _, rejected := errors.AsType[*kerr.Error](err); {
	case err == nil, errors.Is(err, kerr.PolicyViolation):
		return err
	case rejected:
		return kerr.NotLeaderForPartition
	}
	return errcode.New(kerr.RequestTimedOut, "%v", err)
}
