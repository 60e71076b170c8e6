// Package txn is the transaction coordinator: a state machine on the partitions of __transaction_state, and the requests
// between brokers that a transaction needs.
//
// A transactional id passes through the states Empty, Ongoing, Prepare and Complete, with one record for each step. The
// prepare record is the decision to commit or abort. Only when that record is committed does a marker go to each of the
// transaction's partitions. When all of them have the marker, the complete record follows. A coordinator that loads a
// prepare record sends the markers again, so a decision is carried out whichever broker dies.
//
// Clients use one of two flows. In the older flow, a client adds each partition with AddPartitionsToTxn, and many
// transactions share a producer epoch. In the newer flow (transaction version 2, KIP-890), a partition's leader adds the
// partition implicitly on the first write, and the end of each transaction bumps the epoch.
//
// If a partition's log or the coordinator's log loses its last records, a transaction can be stranded: it is open in the
// partition, and no coordinator will send its marker. The partition's leader detects this by asking every coordinator,
// and writes the marker that their answers call for. See resolver.go for the leader's side and inquiry.go for the
// coordinator's.
//
// The package is internal to the broker and may change in any release.
package txn

import (
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// idWait bounds the wait for the controller to hand out producer ids.
const idWait = 5 * time.Second

// Options are the dependencies of a coordinator.
type Options struct {
	coordinator.Options
	// NextProducerID returns an id that has never been used. It may wait for the controller.
	NextProducerID func(context.Context) (int64, error)
	// Groups writes the markers for __consumer_offsets.
	Groups GroupLog
	// LastReset is zero unless the cluster has been reset since its process started.
	LastReset Reset
}

// Coordinator coordinates the transactional ids of the shards that this broker leads. Its methods may return the errors
// of [coordinator.Run], besides those that they name.
type Coordinator struct {
	*coordinator.Runtime[*shard]
	nextProducerID func(context.Context) (int64, error)
	groups         GroupLog
	lastReset      Reset
	resolver       *resolver
	clients        clientTracker
	hold           atomic.Pointer[commitHold] // nil unless commits are held

	// Each sender has its own connections, so that slow requests do not delay the others. A verification may wait for
	// markers, and a marker that has failed once is likely to be slow again.
	verificationSender              *coordinator.Sender[Addition, []error]
	markerSender, markerRetrySender *coordinator.Sender[MarkerBatch, []error]
}

// New returns a coordinator that leads nothing yet.
func New(opts Options) *Coordinator {
	c := &Coordinator{
		nextProducerID: opts.NextProducerID, groups: opts.Groups, lastReset: opts.LastReset,
		clients: clientTracker{seed: maphash.MakeSeed()},
	}
	c.Runtime = coordinator.New(opts.Options, func() *shard { return &shard{c: c, byID: map[string]*transaction{}} })
	c.resolver = newResolver(c)
	markerTimeout := opts.Config.CoordinatorWriteTimeout + coordinator.TransitTime
	c.verificationSender = coordinator.NewSender(opts.Options, verifyWait, exchangeAdditions)
	c.markerSender = coordinator.NewSender(opts.Options, markerTimeout, exchangeMarkers)
	c.markerRetrySender = coordinator.NewSender(opts.Options, markerTimeout, exchangeMarkers)
	return c
}

// Close drops every shard and closes the connections to other brokers.
func (c *Coordinator) Close() {
	c.resolver.close()
	c.Runtime.Close()
	c.verificationSender.Close()
	c.markerSender.Close()
	c.markerRetrySender.Close()
}

// errNeedsID is returned by an event that needs an unused producer id. Fetching one may wait for the controller, which
// an event must not do.
var errNeedsID = errors.New("an unused producer id is needed")

// producerEvent is an event that may give a producer a new id or epoch, and returns the producer.
type producerEvent func(s *shard, e *coordinator.Event, unused int64) (Producer, error)

// runProducerEvent runs an event on the shard of a transactional id, with noID as the unused id. If the event returns
// errNeedsID, it is run again with a real one.
func (c *Coordinator) runProducerEvent(ctx context.Context, id string, event producerEvent) (Producer, error) {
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

// UnusedID returns a new producer id. If the controller supplies none in time, it returns -1 and
// COORDINATOR_LOAD_IN_PROGRESS, because every client retries on that error.
func (c *Coordinator) UnusedID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, idWait)
	defer cancel()
	id, err := c.nextProducerID(ctx)
	if err != nil {
		return noID, kerr.CoordinatorLoadInProgress
	}
	return id, nil
}
