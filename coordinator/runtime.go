// Package coordinator runs replicated state machines on the partitions of an internal topic. The
// group, the transaction and the share coordinator are each a [Machine] on a [Runtime].
//
// A partition's leader is the coordinator of the keys that hash to it. It loads the partition to
// its log end into a new machine, a shard, and then runs one [Event] at a time. An event changes
// durable state only by appending records, which are replayed at once, exactly as they are on a
// load. The machine thus runs ahead of the high watermark, so every reply and every effect is held
// until all that the shard had appended by then is committed. An append that is refused before it
// is written fails only its event. Any other failure, or the loss of leadership, drops the shard.
//
// A broker may have lost the leadership without knowing it. A record that is committed after a request came proves
// that the broker still led. A reply that has no such record waits for the proof of [Runtime.Confirm] instead.
//
// Events run on their callers' goroutines under the shard's mutex. An event never waits, and
// never calls another shard. Lock order: shard.mu or rounds.mu, then Runtime.mu or the replica's locks.
//
// Package coordinatortest runs a machine in tests, without a cluster.
//
// It is part of the broker's insides and may change in any release.
package coordinator

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// loadWait is how long a request waits for its shard to load before it is told to try again.
const loadWait = time.Second

// Machine is the state of one shard. The runtime calls it from one goroutine at a time.
type Machine interface {
	// Replay applies one record. It reads no clock, sets no timer and refuses nothing but a record
	// that cannot be decoded. After compaction, any earlier record may be absent.
	Replay(Entry) error
	// ReplayMarker ends a producer's transaction, which may have had no record here.
	ReplayMarker(producerID int64, commit bool)
	// Loaded is the first event, in which timers are set and unfinished work is taken up.
	Loaded(*Event)
	// TopicsChanged is an event after topics were created, deleted, grown or reconfigured.
	TopicsChanged(*Event)
}

// Service is a coordinator as the rest of the broker sees it. A type that embeds a [Runtime] is one.
type Service interface {
	Apply(*metadata.Image, metadata.Changes)
	CreateTopic(context.Context) error
	Coordinator(key string) (*metadata.Broker, error)
	Close()
}

// Record is what an event appends. A nil Value deletes the key.
type Record struct {
	Key, Value []byte
}

// Entry is a record as it is replayed. Its bytes are valid only during the call.
type Entry struct {
	Record
	Offset record.Offset
	// ProducerID is that of the transaction that the record waits for, or -1.
	ProducerID int64
}

// Options are what a runtime is made from.
type Options struct {
	Topic    Topic
	Config   *config.Node
	Replicas *replica.Manager
	Cluster  Cluster
	Quorum   Quorum
	Dialer   protocol.Dialer
	Logger   *slog.Logger
	// WriteTimeout is how long a reply may wait for its commit or its proof. Zero stands for offsets.commit.timeout.ms.
	WriteTimeout time.Duration
}

// Runtime runs the shards of one topic that this broker leads.
type Runtime[M Machine] struct {
	Options
	newMachine func() M
	// creating and loading each admit one goroutine at a time. Loading is bound by the CPU, so
	// the first shard is ready soonest if the shards load one after another.
	creating, loading chan struct{}
	// warned is when a failure to create the topic was last logged. Only the holder of creating uses it.
	warned time.Time
	// latest asks the quorum for its latest image.
	latest rounds[*metadata.Image]
	// life ends when the runtime is closed.
	life context.Context
	stop context.CancelFunc

	mu         sync.Mutex
	shards     map[Shard]*shard
	partitions int // in the whole cluster, as last applied
	peers      map[ids.Node]*peer
	absences   map[Shard]Absence
	closed     bool

	done sync.WaitGroup
}

// New returns a runtime that leads nothing until [Runtime.Apply] says so.
func New[M Machine](opts Options, newMachine func() M) *Runtime[M] {
	opts.WriteTimeout = cmp.Or(opts.WriteTimeout, opts.Config.CoordinatorWriteTimeout)
	r := &Runtime[M]{
		Options: opts, newMachine: newMachine, shards: map[Shard]*shard{}, peers: map[ids.Node]*peer{},
		creating: make(chan struct{}, 1), loading: make(chan struct{}, 1), absences: map[Shard]Absence{},
	}
	r.life, r.stop = context.WithCancel(context.Background())
	r.latest.exchange, r.latest.spawn = r.askQuorum, r.spawn
	return r
}

// Apply loads and drops shards as an image demands. The replicas must have acted on it already.
func (r *Runtime[M]) Apply(image *metadata.Image, changes metadata.Changes) {
	topic := image.TopicNamed(r.Topic.Name)
	var dropped, kept []*shard

	r.mu.Lock()
	topicsChanged := changes.All || len(changes.Topics) > 0 || image.PartitionCount() != r.partitions
	r.partitions = image.PartitionCount()
	for at, s := range r.shards {
		p := image.Partition(s.id)
		leads := p != nil && p.Leader == r.Config.ID
		if leads && p.LeaderEpoch == s.epoch {
			kept = append(kept, s)
			continue
		}
		dropped = append(dropped, s)
		delete(r.shards, at)
		if !leads || p.LeaderEpoch > s.epoch+1 { // Another broker may have led in an epoch that this image skips.
			r.absences[at] = Absence{From: time.Now()}
		}
	}
	if topic != nil && !r.closed {
		for p := range topic.Partitions() {
			if p.Leader == r.Config.ID && r.shards[Shard(p.ID.Index)] == nil {
				r.endAbsence(Shard(p.ID.Index))
				r.start(p.ID, p.LeaderEpoch, 0)
			}
		}
	}
	r.mu.Unlock()

	for _, s := range dropped {
		s.drop()
	}
	if topicsChanged {
		for _, s := range kept {
			s.run(func(e *Event) { s.machine.TopicsChanged(e) })
		}
	}
}

// Close drops every shard, and waits for its timers and effects.
func (r *Runtime[M]) Close() {
	r.mu.Lock()
	shards := r.shards
	r.shards, r.closed = map[Shard]*shard{}, true
	r.mu.Unlock()
	for _, s := range shards {
		s.drop()
	}
	r.stop()
	r.done.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		p.client.Close()
	}
}

// spawn runs a function on a goroutine that Close waits for. It reports false if it is too late for that.
func (r *Runtime[M]) spawn(f func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.done.Go(f)
	}
	return !r.closed
}

// start adds a shard, and loads it in the background after a pause. The caller holds r.mu.
func (r *Runtime[M]) start(id metadata.PartitionID, epoch record.Epoch, pause time.Duration) {
	s := newShard(&r.Options, id, epoch, &r.done)
	s.failed = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.shards[Shard(id.Index)] == s {
			r.start(id, epoch, min(max(2*pause, 10*time.Millisecond), 2*time.Second))
		}
	}
	r.shards[Shard(id.Index)] = s
	r.done.Go(func() { s.load(r.newMachine(), pause, r.loading) })
}

// Shard names a partition of the runtime's topic.
type Shard int32

// NoShard is the shard of every key while the topic does not exist.
const NoShard Shard = -1

// ShardOf returns the shard that a key belongs to.
func (r *Runtime[M]) ShardOf(key string) Shard {
	if t := r.Replicas.Image().TopicNamed(r.Topic.Name); t != nil {
		return ShardAmong(key, t.Len())
	}
	return NoShard
}

// Shards lists the shards that this broker leads, loaded or not.
func (r *Runtime[M]) Shards() []Shard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.shards))
}

// shardAt returns a shard that this broker leads, loaded or not, or else nil.
func (r *Runtime[M]) shardAt(at Shard) *shard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shards[at]
}

// await returns a shard once it has loaded.
func (r *Runtime[M]) await(ctx context.Context, at Shard) (*shard, error) {
	s := r.shardAt(at)
	if s == nil {
		return nil, kerr.NotCoordinator
	}
	select {
	case <-s.loaded:
		return s, nil
	default:
	}
	select {
	case <-s.loaded:
		return s, nil
	case <-s.ctx.Done():
		return nil, kerr.NotCoordinator
	case <-time.After(loadWait):
	case <-ctx.Done():
	}
	return nil, kerr.CoordinatorLoadInProgress
}
