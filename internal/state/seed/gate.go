package seed

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// barrierTimeout is the clients' usual request timeout. A request that has waited so long loses its connection.
const barrierTimeout = 30 * time.Second

// A Gate holds up the requests that would take the seed's place: those that would create one of its topics,
// and writes to a partition that may still lack its records. All others pass, since brokers send them too.
type Gate struct {
	topics map[string]*barrierTopic // fixed
	open   atomic.Bool
}

type barrierTopic struct {
	// found is closed once the topic has been seen in the metadata, or is given up. Only then may others read beds.
	found chan struct{}
	loads map[int32]*partitionLoad
}

// NewGate returns a closed gate, for one [Plot] to open as it goes.
func NewGate(s *Seed) *Gate {
	g := &Gate{topics: make(map[string]*barrierTopic, len(s.Topics))}
	for _, t := range s.Topics {
		g.topics[t.Name] = &barrierTopic{found: make(chan struct{}), loads: map[int32]*partitionLoad{}}
	}
	return g
}

// Open lets everything pass. The plot must have stopped its work.
func (g *Gate) Open() {
	g.open.Store(true)
	for _, t := range g.topics {
		if !isClosed(t.found) {
			close(t.found)
		}
		for _, b := range t.loads {
			b.finish()
		}
	}
}

// Wrap puts the gate in front of a broker's handlers.
func (g *Gate) Wrap(mux *protocol.Mux, image func() *metadata.Image) {
	mux.Precede(func(_ context.Context, c *protocol.Call, req kmsg.Request) bool {
		if g.open.Load() {
			return true
		}
		deadline := time.Now().Add(barrierTimeout)
		for {
			awaited := g.awaited(image(), req)
			if awaited == nil {
				return true
			}
			if !c.Stall(time.Until(deadline), awaited) || !isClosed(awaited) {
				return false
			}
		}
	})
}

// Check refuses a request of the console if a client's would have to wait.
func (g *Gate) Check(image *metadata.Image, req kmsg.Request) error {
	if g.open.Load() || g.awaited(image, req) == nil {
		return nil
	}
	return errors.New("the seed comes first, and is not in place yet")
}

// awaited returns the next thing for which a request has to wait, or nil.
func (g *Gate) awaited(image *metadata.Image, req kmsg.Request) <-chan struct{} {
	var creates []string
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		for i := range req.Topics {
			if awaited := g.awaitedByWrite(image, &req.Topics[i]); awaited != nil {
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
		if t := g.topics[name]; t != nil && !isClosed(t.found) && image.TopicNamed(name) == nil {
			return t.found
		}
	}
	return nil
}

func (g *Gate) awaitedByWrite(image *metadata.Image, write *kmsg.ProduceRequestTopic) <-chan struct{} {
	name := write.Topic
	if name == "" {
		known := image.Topic(write.TopicID)
		if known == nil {
			return g.anyMissing(image) // the id may be that of a seeded topic, which the handler's image already has
		}
		name = known.Name
	}
	t := g.topics[name]
	switch {
	case t == nil:
		return nil
	case !isClosed(t.found):
		return t.found
	}
	for _, p := range write.Partitions {
		if b := t.loads[p.Partition]; b != nil && !isClosed(b.done) {
			return b.done
		}
	}
	return nil
}

// anyMissing returns a channel that is closed once one of the topics that an image lacks has been found, or nil.
func (g *Gate) anyMissing(image *metadata.Image) <-chan struct{} {
	for name, t := range g.topics {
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
