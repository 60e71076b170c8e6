package reset

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/state"
	"github.com/kserve-broker/kserve/protocol"
)

// barrierTimeout is the usual request timeout of clients. A request that has waited so long loses its connection.
const barrierTimeout = 30 * time.Second

// A Barrier delays the requests that would get ahead of an [Applier]: those that would create one of the state's
// topics, and writes to a partition that may still lack the state's records. All other requests pass, because brokers
// send them too.
type Barrier struct {
	topics map[string]*barrierTopic // The map never changes.
	open   atomic.Bool
}

type barrierTopic struct {
	// found is closed once the topic has been seen in the metadata, or the barrier is open. Only then may requests read
	// loads.
	found chan struct{}
	loads map[int32]*partitionLoad
}

// NewBarrier returns a closed barrier. One [Applier] opens it partition by partition, as it writes the records.
func NewBarrier(s *state.State) *Barrier {
	b := &Barrier{topics: make(map[string]*barrierTopic, len(s.Topics))}
	for _, t := range s.Topics {
		b.topics[t.Name] = &barrierTopic{found: make(chan struct{}), loads: map[int32]*partitionLoad{}}
	}
	return b
}

// Open lets every request pass. The applier must have stopped its work.
func (b *Barrier) Open() {
	b.open.Store(true)
	for _, t := range b.topics {
		if !isClosed(t.found) {
			close(t.found)
		}
		for _, load := range t.loads {
			load.finish()
		}
	}
}

// Wrap puts the barrier in front of a broker's handlers.
func (b *Barrier) Wrap(mux *protocol.Mux, image func() *metadata.Image) {
	mux.Precede(func(_ context.Context, c *protocol.Call, req kmsg.Request) bool {
		if b.open.Load() {
			return true
		}
		deadline := time.Now().Add(barrierTimeout)
		for {
			awaited := b.awaited(image(), req)
			if awaited == nil {
				return true
			}
			if !c.Stall(time.Until(deadline), awaited) || !isClosed(awaited) {
				return false
			}
		}
	})
}

// Check refuses a request of the console if the same request of a client would have to wait.
func (b *Barrier) Check(image *metadata.Image, req kmsg.Request) error {
	if b.open.Load() || b.awaited(image, req) == nil {
		return nil
	}
	return errors.New("the seed comes first, and is not in place yet")
}

// awaited returns the next channel that must be closed before a request may pass, or nil if it may pass now.
func (b *Barrier) awaited(image *metadata.Image, req kmsg.Request) <-chan struct{} {
	var creates []string
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		for i := range req.Topics {
			if awaited := b.awaitedByWrite(image, &req.Topics[i]); awaited != nil {
				return awaited
			}
		}
	case *kmsg.CreateTopicsRequest:
		for _, t := range req.Topics {
			creates = append(creates, t.Topic)
		}
	case *kmsg.MetadataRequest:
		for _, t := range req.Topics {
			if t.Topic != nil && (req.Version < 4 || req.AllowAutoTopicCreation) {
				creates = append(creates, *t.Topic)
			}
		}
	}
	for _, name := range creates {
		if t := b.topics[name]; t != nil && !isClosed(t.found) && image.TopicNamed(name) == nil {
			return t.found
		}
	}
	return nil
}

func (b *Barrier) awaitedByWrite(image *metadata.Image, write *kmsg.ProduceRequestTopic) <-chan struct{} {
	name := write.Topic
	if name == "" {
		known := image.Topic(write.TopicID)
		if known == nil {
			// The id may belong to one of the state's topics, which the handler may find in a newer image.
			return b.anyMissing(image)
		}
		name = known.Name
	}
	t := b.topics[name]
	switch {
	case t == nil:
		return nil
	case !isClosed(t.found):
		return t.found
	}
	for _, p := range write.Partitions {
		if load := t.loads[p.Partition]; load != nil && !isClosed(load.done) {
			return load.done
		}
	}
	return nil
}

// anyMissing returns a channel that is closed once one of the topics that an image lacks has been found, or nil.
func (b *Barrier) anyMissing(image *metadata.Image) <-chan struct{} {
	for name, t := range b.topics {
		if image.TopicNamed(name) == nil && !isClosed(t.found) {
			return t.found
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
