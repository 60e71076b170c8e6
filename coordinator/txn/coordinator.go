// Package txn is the transaction coordinator: a state machine on the partitions of
// __transaction_state, and the traffic between brokers that a transaction needs.
//
// A transactional id goes round Empty, Ongoing, Prepare and Complete, with one record for each step.
// The prepare record is the decision. Once it is committed, and no sooner, a marker goes to each of
// the transaction's partitions; once all have one, the complete record follows. Whoever loads a
// prepare record sends the markers again, so a decision is carried out whichever broker dies.
//
// A log that loses its tail can leave a transaction open in a partition with no marker to come. The
// partition's leader finds that out by asking every coordinator, and ends the transaction as they say.
//
// It is part of the broker's insides and may change in any release.
package txn

import (
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol"
)

// idWait bounds the wait for the controller to hand out producer ids.
const idWait = 5 * time.Second

// Options are what a coordinator is made from.
type Options struct {
	coordinator.Options
	// NextProducerID returns an id that has never been used. It may wait for the controller.
	NextProducerID func(context.Context) (int64, error)
	Groups         GroupLog
}

// Coordinator is this broker's share of the work. Besides the errors that each method names, there
// are those of [coordinator.Run].
type Coordinator struct {
	*coordinator.Runtime[*shard]
	nextProducerID func(context.Context) (int64, error)
	groups         GroupLog
	resolver       *resolver
	senders        senders
	hold           atomic.Pointer[hold] // nil unless commits are held

	// A question to a coordinator may wait for markers, and a marker that is sent again is likely
	// to be slow again. So each has connections of its own.
	questions          *courier[Addition]
	markers, remarkers *courier[MarkerBatch]
}

// New returns a coordinator that leads nothing yet.
func New(opts Options) *Coordinator {
	c := &Coordinator{nextProducerID: opts.NextProducerID, groups: opts.Groups}
	c.Runtime = coordinator.New(opts.Options, func() *shard { return &shard{c: c, byID: map[string]*transaction{}} })
	c.resolver = newResolver(c)
	c.senders.seed = maphash.MakeSeed()
	dial := func(to *metadata.Broker) *protocol.Client {
		return protocol.NewClient(opts.Dialer, to.PeerAddr(), opts.Replicas.Image().PeerClientID(opts.Config.ID, to))
	}
	patience := opts.Config.CoordinatorWriteTimeout + transitTime
	c.questions = newCourier(dial, verifyWait, exchangeAdditions)
	c.markers, c.remarkers = newCourier(dial, patience, exchangeOrders), newCourier(dial, patience, exchangeOrders)
	return c
}

// Close drops every shard and hangs up on the other brokers.
func (c *Coordinator) Close() {
	c.resolver.close()
	c.Runtime.Close()
	c.questions.close()
	c.markers.close()
	c.remarkers.close()
}

// errNeedsID is how an event, which may not wait, asks to be run again with an unused producer id.
var errNeedsID = errors.New("an unused producer id is needed")

// assign runs an event that tells a producer who it is from now on. The event's last argument is
// noID, unless it has asked for an id.
func (c *Coordinator) assign(ctx context.Context, id string, event func(*shard, *coordinator.Event, int64) (Producer, error)) (Producer, error) {
	if id == "" || len(id) > maxIDBytes {
		return NoProducer, kerr.InvalidRequest
	}
	for unused := noID; ; {
		p, err := coordinator.Run(ctx, c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) (Producer, error) {
			return event(s, e, unused)
		})
		if errors.Is(err, errNeedsID) {
			unused, err = c.UnusedID(ctx)
			if err == nil {
				continue
			}
		}
		if err != nil {
			return NoProducer, err
		}
		return p, nil
	}
}

// UnusedID returns a new producer id, or -1 and COORDINATOR_LOAD_IN_PROGRESS, on which every client
// tries again.
func (c *Coordinator) UnusedID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, idWait)
	defer cancel()
	id, err := c.nextProducerID(ctx)
	if err != nil {
		return noID, kerr.CoordinatorLoadInProgress
	}
	return id, nil
}
