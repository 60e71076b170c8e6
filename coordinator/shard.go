package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol/record"
)

// shard is one partition's machine. It lives for one leader epoch, or until its first failure.
type shard struct {
	*Options
	id    metadata.PartitionID
	epoch record.Epoch
	// ctx ends when the shard is dropped.
	ctx    context.Context
	cancel context.CancelFunc
	loaded chan struct{}
	// failed has the runtime load the partition again.
	failed     func()
	goroutines *sync.WaitGroup

	mu        sync.Mutex
	machine   Machine // nil until loaded, and again once dropped
	partition *replica.Partition
	// tail is the last append. Once it is committed, so is everything that the machine has replayed.
	tail   replica.AppendResult
	timers map[*Timer]struct{}
}

func newShard(opts *Options, id metadata.PartitionID, epoch record.Epoch, goroutines *sync.WaitGroup) *shard {
	ctx, cancel := context.WithCancel(context.Background())
	return &shard{
		Options: opts, id: id, epoch: epoch, ctx: ctx, cancel: cancel,
		loaded: make(chan struct{}), goroutines: goroutines, timers: map[*Timer]struct{}{},
	}
}

// load replays the partition into a new machine. Nobody else appends to the partition meanwhile:
// clients may not, and transaction markers come through the shard.
func (s *shard) load(machine Machine, pause time.Duration, turn chan struct{}) {
	if wait := backoff.New(pause, pause); !wait.Sleep(s.ctx) {
		return
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-s.ctx.Done():
		return
	}
	p, err := s.Replicas.Partition(s.id)
	var tail replica.AppendResult
	if err == nil {
		tail, err = p.Scan(s.epoch, func(b record.Batch) error {
			return errors.Join(s.ctx.Err(), ReplayBatch(machine, s.Replicas.Codecs(), b))
		})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if err != nil {
		s.fail(fmt.Errorf("loading: %w", err))
		return
	}
	s.machine, s.partition, s.tail = machine, p, tail
	s.runLocked(machine.Loaded)
	close(s.loaded)
}

// ReplayBatch applies a batch of a coordinator's topic to a machine.
func ReplayBatch(machine Machine, codecs *record.Codecs, b record.Batch) error {
	if b.Control() {
		if marker, ok := b.Marker(); ok {
			machine.ReplayMarker(marker.ProducerID, marker.Commit)
		}
		return nil
	}
	return eachEntry(codecs, b, machine.Replay)
}

// eachEntry passes the records of a batch that is no marker to visit, up to the first error.
func eachEntry(codecs *record.Codecs, b record.Batch, visit func(Entry) error) (err error) {
	producerID := int64(-1)
	if b.Transactional() {
		producerID = b.ProducerID()
	}
	unreadable := codecs.Each(b, func(r record.Record) bool {
		err = visit(Entry{Record{r.Key, r.Value}, r.Offset, producerID})
		if err != nil {
			err = fmt.Errorf("the record at offset %d: %w", r.Offset, err)
		}
		return err == nil
	})
	return errors.Join(unreadable, err)
}

// run runs an event, and reports false if the shard has no machine to run it on.
func (s *shard) run(event func(*Event)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runLocked(event)
}

func (s *shard) runLocked(event func(*Event)) bool {
	if s.machine == nil {
		return false
	}
	e := &Event{Now: time.Now(), Image: s.Replicas.Image(), Epoch: s.epoch, Shard: Shard(s.id.Index), shard: s}
	event(e)
	if e.broken != nil {
		s.fail(e.broken) // The event's replies and effects are dropped, as they may depend on records that the log lacks.
		return true
	}
	for _, release := range e.held {
		release(s.tail)
	}
	return true
}

// fail drops the shard, to be loaded again. The caller holds s.mu.
func (s *shard) fail(cause error) {
	if !replica.IsRoleError(cause) { // The replica has logged such an error, or the next image will explain it.
		s.Logger.Error("a coordinator's partition will be loaded again",
			"partition", fmt.Sprintf("%s-%d", s.Topic.Name, s.id.Index), "error", cause)
	}
	s.dropLocked()
	s.failed()
}

func (s *shard) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropLocked()
}

func (s *shard) dropLocked() {
	s.cancel()
	for t := range s.timers {
		t.Stop()
	}
	s.machine = nil
}
