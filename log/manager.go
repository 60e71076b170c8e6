package log

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// defaultCheckpointInterval is the default of Kafka's replica.high.watermark.checkpoint.interval.ms.
const defaultCheckpointInterval = 5 * time.Second

// ManagerOptions configure a [Manager]. FS, Dir and Codecs are required.
type ManagerOptions struct {
	FS     vfs.FS
	Dir    string // must exist
	Codecs *record.Codecs
	Logger *slog.Logger
	// MaxOpenFiles, unless it is 0, bounds the files that stay open while unused or for fetch responses.
	MaxOpenFiles int
	// Memory and Heap are the broker's memory limit and heap monitor. They are zero if it has no memory limit.
	Memory config.Memory
	Heap   config.Heap
	// CheckpointInterval is how long a change waits for the checkpoint. 0 means five seconds.
	CheckpointInterval time.Duration
	// Cleanup sets how often retention, compaction and producer expiry run. With the zero value, none of them runs.
	Cleanup config.Cleanup
	// Replicas may be nil if the logs have no other replicas.
	Replicas Replicas
	// CleanStop says that the checkpoint was written by a clean shutdown, so no log may be behind its entry.
	CleanStop bool
	// Failed is called when background work, or a read that meets damage, leaves a log offline. It
	// runs on the manager's goroutine with no lock held, and may do anything but close the manager.
	Failed func(ID, error)
}

// Manager holds the logs of one data directory. It runs at most four goroutines, however many logs there are.
type Manager struct {
	fs          vfs.FS
	dir         string
	codecs      *record.Codecs
	logger      *slog.Logger
	failed      func(ID, error)
	replicas    Replicas
	files       *fileCache
	memory      config.Memory
	heap        config.Heap
	checkpoint  *checkpoint
	readers     readLimiter
	scheduler   *scheduler
	cleanup     atomic.Pointer[config.Cleanup]
	tasks       [taskKinds]*periodicTask
	unsynced    atomic.Int64 // the unsynced bytes of all logs
	maxUnsynced int64        // the limit above which growing logs are synced
	stop        chan struct{}
	busy        sync.WaitGroup // the goroutines, and calls of Open and Delete

	dirMu     sync.Mutex
	leftovers map[partitionKey]struct{} // deleted logs that still have a temporary directory or a saved checkpoint entry

	mu          sync.Mutex
	closed      bool
	used        bool // Open or Delete was called, so the manager may write
	logs        map[partitionKey]*Log
	chains      map[partitionKey]truncationChains
	directories map[string]ID // by directory name; the ID is zero if the directory's partition is unknown
	assignments map[ID]storedAssignment
	stopped     map[ID]struct{} // logs that have not been opened since a clean stop
}

// OpenManager lists the directory and reads the checkpoint. It changes nothing.
func OpenManager(o ManagerOptions) (*Manager, error) {
	m := &Manager{
		fs: o.FS, dir: o.Dir, codecs: o.Codecs, failed: o.Failed, memory: o.Memory, heap: o.Heap,
		maxUnsynced: o.Memory.Part(2, unsyncedBudget),
		logger:      cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		replicas:    cmp.Or[Replicas](o.Replicas, noReplicas{}),
		files:       newFileCache(o.FS, o.MaxOpenFiles),
		readers:     newReadLimiter(o.Memory),
		scheduler:   newScheduler(cmp.Or(max(o.CheckpointInterval, 0), defaultCheckpointInterval)),
		tasks:       newPeriodicTasks(o.Cleanup),
		stop:        make(chan struct{}),
		leftovers:   map[partitionKey]struct{}{},
		logs:        map[partitionKey]*Log{},
		chains:      map[partitionKey]truncationChains{},
		directories: map[string]ID{},
		assignments: map[ID]storedAssignment{},
		stopped:     map[ID]struct{}{},
	}
	m.cleanup.Store(&o.Cleanup)
	var err error
	m.checkpoint, err = loadCheckpoint(o.FS, filepath.Join(o.Dir, checkpointName), m.logger)
	if err == nil {
		err = m.list()
	}
	if err != nil {
		return nil, fmt.Errorf("opening the logs in %s: %w", o.Dir, err)
	}
	if o.CleanStop {
		for _, p := range m.checkpoint.all() {
			m.stopped[p.id] = struct{}{}
		}
	}
	m.busy.Go(m.runScheduler)
	for kind, r := range m.tasks {
		if r.enabled {
			m.busy.Go(func() { m.runPeriodically(kind) })
		}
	}
	return m, nil
}

// Stored returns the partitions that have a directory, sorted. One whose id cannot be read is left out.
func (m *Manager) Stored() []ID {
	m.mu.Lock()
	defer m.mu.Unlock()
	ids := slices.SortedFunc(maps.Values(m.directories), ID.compare)
	return slices.DeleteFunc(ids, func(id ID) bool { return id == ID{} })
}

// Unidentified returns the directories whose identity cannot be read, sorted, as ids without a topic id.
func (m *Manager) Unidentified() (ids []ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, owner := range m.directories {
		id, ok := parsePartitionName(name)
		if ok && owner == (ID{}) && id.check() == nil {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, ID.compare)
	return ids
}

// Missing returns a log's checkpointed high watermark, and whether its directory is gone although it had synced
// batches.
func (m *Manager) Missing(id ID) (record.Offset, bool) {
	m.mu.Lock()
	_, exists := m.directories[id.String()]
	m.mu.Unlock()
	saved := m.checkpoint.get(id.key())
	return saved.highWatermark, !exists && saved.hasSyncedData()
}

// Open recovers a log, or returns an empty one that has no files until it is written to. Damage to
// synced data is a [*DamageError]. A directory of the same name and another topic id is an error
// until that log is deleted. Calls for different partitions may run at once.
func (m *Manager) Open(id ID, cfg *config.Topic) (*Log, error) {
	if err := id.check(); err != nil {
		return nil, err
	}
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.busy.Done()
	l := &Log{manager: m, id: id, cfg: cfg}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	m.mu.Lock()
	owner, exists := m.directories[id.String()]
	chains := m.chains[id.key()]
	_, stopped := m.stopped[id]
	delete(m.stopped, id)
	_, open := m.logs[id.key()]
	if !open {
		m.logs[id.key()] = l
	}
	m.mu.Unlock()
	if open {
		return nil, fmt.Errorf("partition %s is already open", id)
	}

	var err error
	saved := m.checkpoint.get(id.key())
	switch {
	case !exists && saved.hasSyncedData():
		err = &DamageError{m.path(id), 0, fs.ErrNotExist}
	case !exists && saved != checkpointEntry{}:
		err = m.markDeleted(id) // a power loss took a directory that was never synced
	case !exists:
	case owner == ID{}:
		err = &DamageError{filepath.Join(m.path(id), identityName), 0, errBadFrame}
	case owner != id:
		err = fmt.Errorf("%s holds topic id %x, not %x: delete that log first", m.path(id), owner.TopicID, id.TopicID)
	default:
		if err = m.removeLeftovers(id.key()); err == nil {
			err = l.recover(saved, chains)
		}
	}
	if err == nil && stopped {
		err = l.resumeAt(saved.start)
	}
	if err == nil {
		return l, nil
	}
	l.mu.Lock()
	l.err = ErrClosed
	l.retireSegments()
	l.mu.Unlock()
	m.forget(id, chains)
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return nil, err
	}
	return nil, &diskError{id, "opening", err}
}

// resumeAt raises the log start offset to the one that a clean shutdown recorded, in case the log's directory was lost
// or replaced by an older copy. Recovery has checked the batches from that offset on, but a log that had no such
// batches would assign its old offsets again. The caller holds syncMu.
func (l *Log) resumeAt(start record.Offset) error {
	switch b := l.Bounds(); {
	case b.Start >= start:
		return nil
	case b.End < start:
		return l.truncateFully(start, start)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.moveStartFile(l.startOffset, start); err != nil {
		return err
	}
	l.startOffset, l.newSegment = start, true
	l.markChanged()
	return nil
}

// enter registers a call that Close must wait for. The caller ends it with busy.Done.
func (m *Manager) enter() error {
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return ErrClosed
	}
	first := !m.used
	m.used = true
	m.busy.Add(1)
	m.mu.Unlock()
	if first {
		m.scheduler.checkpointLater(nil) // the checkpoint also removes the leftovers of the previous run
	}
	return nil
}

func (m *Manager) forget(id ID, chains truncationChains) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.logs, id.key())
	m.chains[id.key()] = chains
	if chains == nil {
		delete(m.chains, id.key())
	}
}

// Close closes every log and saves the checkpoint. A nil error means that all that was appended is
// durable. Closing twice returns [ErrClosed].
func (m *Manager) Close() error {
	m.mu.Lock()
	closed, used := m.closed, m.used
	m.closed = true
	m.mu.Unlock()
	if closed {
		return ErrClosed
	}
	close(m.stop)
	m.busy.Wait()
	if !used {
		return nil
	}

	m.mu.Lock()
	logs := slices.SortedFunc(maps.Values(m.logs), func(a, b *Log) int { return a.id.compare(b.id) })
	m.mu.Unlock()
	err := inParallel(len(logs), func(i int) error { return logs[i].Close() })
	unsaved := m.saveCheckpoint()
	for _, p := range m.checkpoint.all() {
		if err == nil && p.wentOffline {
			err = fmt.Errorf("partition %s: %w", p.id, ErrOffline)
		}
	}
	if err == nil && vfs.IsFull(unsaved) {
		return fmt.Errorf("%w: %w", ErrNoRoomForCheckpoint, unsaved)
	}
	return errors.Join(err, unsaved)
}
