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

// defaultCheckpointInterval is Kafka's for high watermarks.
const defaultCheckpointInterval = 5 * time.Second

// StoreOptions configure a [Store]. FS, Dir and Codecs are required.
type StoreOptions struct {
	FS     vfs.FS
	Dir    string // must exist
	Codecs *record.Codecs
	Logger *slog.Logger
	// MaxOpenFiles, unless it is 0, bounds the descriptors that stay open while unused or for fetch answers.
	MaxOpenFiles int
	// Memory and Heap are the broker's, if it has a memory limit.
	Memory config.Memory
	Heap   config.Heap
	// CheckpointInterval is how long a change waits for the checkpoint. 0 means five seconds.
	CheckpointInterval time.Duration
	// Cleanup paces retention, compaction and the expiry of producers. The zero value runs none.
	Cleanup config.Cleanup
	// Replicas may be nil if the logs have no others.
	Replicas Replicas
	// CleanStop says that the checkpoint is the one that a clean stop left, so that no log may be behind it.
	CleanStop bool
	// Failed is called when background work, or a read that meets damage, leaves a log offline. It
	// runs on the store's goroutine with no lock held, and may do anything but close the store.
	Failed func(ID, error)
}

// Store holds the logs of one data directory. It has at most four goroutines, however many they are.
type Store struct {
	fs         vfs.FS
	dir        string
	codecs     *record.Codecs
	logger     *slog.Logger
	failed     func(ID, error)
	replicas   Replicas
	files      *fileCache
	memory     config.Memory
	heap       config.Heap
	checkpoint *checkpoint
	readers    readers
	chores     *chores
	cleanup    atomic.Pointer[config.Cleanup]
	rounds     [roundKinds]*round
	unsynced   atomic.Int64 // bytes, of all logs
	budget     int64        // for those
	stop       chan struct{}
	busy       sync.WaitGroup // the goroutines, and calls of Open and Delete

	dirMu     sync.Mutex
	leftovers map[key]struct{} // logs that are gone but for a directory aside or an unsaved drop

	mu          sync.Mutex
	closed      bool
	used        bool // Open or Delete was called, so the store may write
	logs        map[key]*Log
	chains      map[key]cutChains
	directories map[string]ID // by name; the zero ID if nothing says whose it is
	assignments map[ID]storedAssignment
	stopped     map[ID]struct{} // logs that have not been opened since a clean stop
}

// OpenStore lists the directory and reads the checkpoint. It changes nothing.
func OpenStore(o StoreOptions) (*Store, error) {
	s := &Store{
		fs: o.FS, dir: o.Dir, codecs: o.Codecs, failed: o.Failed, budget: o.Memory.Part(2, unsyncedBudget), memory: o.Memory, heap: o.Heap,
		logger:      cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		replicas:    cmp.Or[Replicas](o.Replicas, noReplicas{}),
		files:       newFileCache(o.FS, o.MaxOpenFiles),
		readers:     newReaders(o.Memory),
		chores:      newChores(cmp.Or(max(o.CheckpointInterval, 0), defaultCheckpointInterval)),
		rounds:      newRounds(o.Cleanup),
		stop:        make(chan struct{}),
		leftovers:   map[key]struct{}{},
		logs:        map[key]*Log{},
		chains:      map[key]cutChains{},
		directories: map[string]ID{},
		assignments: map[ID]storedAssignment{},
		stopped:     map[ID]struct{}{},
	}
	s.cleanup.Store(&o.Cleanup)
	var err error
	s.checkpoint, err = loadCheckpoint(o.FS, filepath.Join(o.Dir, checkpointName), s.logger)
	if err == nil {
		err = s.list()
	}
	if err != nil {
		return nil, fmt.Errorf("opening the logs in %s: %w", o.Dir, err)
	}
	if o.CleanStop {
		for _, p := range s.checkpoint.all() {
			s.stopped[p.id] = struct{}{}
		}
	}
	s.busy.Go(s.run)
	for kind, r := range s.rounds {
		if r.runs {
			s.busy.Go(func() { s.runRound(kind) })
		}
	}
	return s, nil
}

// Stored returns the partitions that have a directory, sorted. One whose id cannot be read is left out.
func (s *Store) Stored() []ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := slices.SortedFunc(maps.Values(s.directories), ID.compare)
	return slices.DeleteFunc(ids, func(id ID) bool { return id == ID{} })
}

// Nameless returns the directories whose id cannot be read, sorted, as ids without a topic id.
func (s *Store) Nameless() (ids []ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, owner := range s.directories {
		id, ok := parsePartitionName(name)
		if ok && owner == (ID{}) && id.check() == nil {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, ID.compare)
	return ids
}

// Missing reports whether the directory of a log with synced batches is gone, and the high watermark that it had.
func (s *Store) Missing(id ID) (record.Offset, bool) {
	s.mu.Lock()
	_, exists := s.directories[id.String()]
	s.mu.Unlock()
	saved := s.checkpoint.get(id.key())
	return saved.highWatermark, !exists && saved.vouches()
}

// Open recovers a log, or returns an empty one that has no files until it is written to. Damage to
// synced data is a [*DamageError]. A directory of the same name and another topic id is an error
// until that log is deleted. Calls for different partitions may run at once.
func (s *Store) Open(id ID, cfg *config.Topic) (*Log, error) {
	if err := id.check(); err != nil {
		return nil, err
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.busy.Done()
	l := &Log{store: s, id: id, cfg: cfg}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	s.mu.Lock()
	owner, exists := s.directories[id.String()]
	chains := s.chains[id.key()]
	_, stopped := s.stopped[id]
	delete(s.stopped, id)
	_, open := s.logs[id.key()]
	if !open {
		s.logs[id.key()] = l
	}
	s.mu.Unlock()
	if open {
		return nil, fmt.Errorf("partition %s is already open", id)
	}

	var err error
	saved := s.checkpoint.get(id.key())
	switch {
	case !exists && saved.vouches():
		err = &DamageError{s.path(id), 0, fs.ErrNotExist}
	case !exists && saved != progress{}:
		err = s.unlink(id) // a power loss took a directory that was never synced
	case !exists:
	case owner == ID{}:
		err = &DamageError{filepath.Join(s.path(id), identityName), 0, errBadFrame}
	case owner != id:
		err = fmt.Errorf("%s holds topic id %x, not %x: delete that log first", s.path(id), owner.TopicID, id.TopicID)
	default:
		if err = s.sweep(id.key()); err == nil {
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
	s.forget(id, chains)
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return nil, err
	}
	return nil, &diskError{id, "opening", err}
}

// resumeAt moves the start of a log, whose directory was lost or put back, to where a clean stop left it.
// Recovery has checked the batches from there on, but a log that had none would give its offsets out again.
// The caller holds syncMu.
func (l *Log) resumeAt(start record.Offset) error {
	switch b := l.Bounds(); {
	case b.Start >= start:
		return nil
	case b.End < start:
		return l.empty(start, start)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.moveStartFile(l.floor, start); err != nil {
		return err
	}
	l.floor, l.newSegment = start, true
	l.markChanged()
	return nil
}

// enter admits a call that Close must wait for. The caller ends it with busy.Done.
func (s *Store) enter() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return ErrClosed
	}
	first := !s.used
	s.used = true
	s.busy.Add(1)
	s.mu.Unlock()
	if first {
		s.chores.checkpointLater(nil) // which sweeps what the last run left
	}
	return nil
}

func (s *Store) forget(id ID, chains cutChains) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, id.key())
	s.chains[id.key()] = chains
	if chains == nil {
		delete(s.chains, id.key())
	}
}

// Close closes every log and saves the checkpoint. A nil error means that all that was appended is
// durable. Closing twice returns [ErrClosed].
func (s *Store) Close() error {
	s.mu.Lock()
	closed, used := s.closed, s.used
	s.closed = true
	s.mu.Unlock()
	if closed {
		return ErrClosed
	}
	close(s.stop)
	s.busy.Wait()
	if !used {
		return nil
	}

	s.mu.Lock()
	logs := slices.SortedFunc(maps.Values(s.logs), func(a, b *Log) int { return a.id.compare(b.id) })
	s.mu.Unlock()
	err := inParallel(len(logs), func(i int) error { return logs[i].Close() })
	unsaved := s.saveCheckpoint()
	for _, p := range s.checkpoint.all() {
		if err == nil && p.suspect {
			err = fmt.Errorf("partition %s: %w", p.id, ErrOffline)
		}
	}
	if err == nil && vfs.IsFull(unsaved) {
		return fmt.Errorf("%w: %w", ErrNoRoomForCheckpoint, unsaved)
	}
	return errors.Join(err, unsaved)
}
