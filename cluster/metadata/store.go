package metadata

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Changes says where two images may differ, so that a broker's work for a new image is proportional to the change.
type Changes struct {
	// All means that anything may have changed; the other fields then tell nothing.
	All bool
	// Brokers means that a registration changed.
	Brokers bool
	// Topics were created, deleted or given other settings.
	Topics map[UUID]struct{}
	// Partitions changed, in topics other than those above.
	Partitions map[PartitionID]struct{}
}

func (c *Changes) all() { *c = Changes{All: true} }

func (c *Changes) topic(id UUID) {
	if c.All {
		return
	}
	if c.Topics == nil {
		c.Topics = map[UUID]struct{}{}
	}
	c.Topics[id] = struct{}{}
}

func (c *Changes) partition(id PartitionID) {
	if _, covered := c.Topics[id.Topic]; covered || c.All {
		return
	}
	if c.Partitions == nil {
		c.Partitions = map[PartitionID]struct{}{}
	}
	c.Partitions[id] = struct{}{}
}

// Step is an entry or a snapshot that has taken effect.
type Step struct {
	// Image is the resulting image.
	Image   *Image
	Records []Record
	// Decided is when the controller made the entry, by its own clock. It is zero if the entry does not say.
	Decided time.Time
	// Snapshot means that the records build the image from nothing.
	Snapshot bool
}

// Store is the state machine that the quorum drives. It holds the newest image for any number of readers. It also
// accumulates the changes for one consumer, which calls Take at its own pace.
type Store struct {
	// OnApply, if set before the first Apply, is called after each entry and each snapshot has taken effect. It must
	// not block.
	OnApply func(Step)

	image atomic.Pointer[Image]
	moved chan struct{}

	mu      sync.Mutex // makes an image and its changes one step
	changes Changes    // since the last Take; All until the first, so nothing piles up without a consumer
}

// NewStore returns a store that holds the empty image.
func NewStore() *Store {
	s := &Store{moved: make(chan struct{}, 1), changes: Changes{All: true}}
	s.image.Store(Empty())
	return s
}

// Image returns the newest image.
func (s *Store) Image() *Image { return s.image.Load() }

// Changed signals that there is something new to Take.
func (s *Store) Changed() <-chan struct{} { return s.moved }

// Take returns the newest image and how it differs from the one taken before.
func (s *Store) Take() (*Image, Changes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.changes
	s.changes = Changes{}
	return s.Image(), changes
}

// Apply applies one committed entry, as a whole.
func (s *Store) Apply(index uint64, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.advance(s.Image(), index, data, false)
}

// Restore replaces the image with a snapshot's.
func (s *Store) Restore(index uint64, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes.all()
	return s.advance(Empty(), index, data, true)
}

// Snapshot encodes the newest image.
func (s *Store) Snapshot() []byte { return Encode(s.Image().records()) }

func (s *Store) advance(from *Image, index uint64, data []byte, snapshot bool) error {
	e, err := decodeEntry(data)
	records := e.records
	draft := from.Edit()
	draft.Index, draft.changes = index, &s.changes
	for i := 0; err == nil && i < len(records); i++ {
		err = draft.Apply(records[i])
	}
	if err != nil {
		return fmt.Errorf("metadata entry %d: %w", index, err)
	}
	if len(records) > 0 && !snapshot { // a snapshot says where its last change was
		draft.changedAt = index
	}
	s.image.Store(&draft.Image)
	select {
	case s.moved <- struct{}{}:
	default:
	}
	if s.OnApply != nil {
		step := Step{Image: &draft.Image, Records: records, Snapshot: snapshot}
		if e.decidedMs != 0 {
			step.Decided = time.UnixMilli(e.decidedMs)
		}
		s.OnApply(step)
	}
	return nil
}
