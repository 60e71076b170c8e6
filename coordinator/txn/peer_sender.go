package txn

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxConnections is how many requests a courier has in flight to one broker, and so how many
	// slow ones it takes to delay another.
	maxConnections = 8
	// maxParcels and maxLoadBytes bound a request, which then fits the frame limit of its API.
	maxParcels, maxLoadBytes = 256, 1 << 20
	// transitTime is allowed for the network, on top of what the other broker may wait.
	transitTime = time.Second
)

// parcel is one transaction's part of a request to another broker.
type parcel interface {
	// contents returns what takes room in the request. Each partition gets an outcome.
	contents() (id string, partitions []replica.TopicPartition)
}

// exchange sends parcels in one request, and returns the error code of each partition in order.
type exchange[P parcel] func(context.Context, *protocol.Client, []P) ([]int16, error)

// courier carries one kind of parcel to other brokers. A parcel leaves at once if a connection is
// free; those that find none travel together on the next. An idle courier has no goroutine.
type courier[P parcel] struct {
	dial     func(to *metadata.Broker) *protocol.Client
	timeout  time.Duration
	exchange exchange[P]

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu     sync.Mutex // guards the routes, and orders stop before done.Wait
	routes map[ids.Node]*route[P]
}

// route is the way to one run of a broker.
type route[P parcel] struct {
	to *metadata.Broker
	// waiting has one entry for each call of send, and those of abandoned calls until the next load.
	waiting []delivery[P]
	idle    []*protocol.Client
	busy    int
}

type delivery[P parcel] struct {
	parcel   P
	wanted   context.Context
	outcomes chan []error
}

func newCourier[P parcel](dial func(*metadata.Broker) *protocol.Client, timeout time.Duration, exchange exchange[P]) *courier[P] {
	ctx, stop := context.WithCancel(context.Background())
	return &courier[P]{dial: dial, timeout: timeout, exchange: exchange, ctx: ctx, stop: stop, routes: map[ids.Node]*route[P]{}}
}

// send returns an outcome for each of the parcel's partitions. Without an answer, that is
// COORDINATOR_NOT_AVAILABLE.
func (c *courier[P]) send(ctx context.Context, to *metadata.Broker, p P) []error {
	d := delivery[P]{p, ctx, make(chan []error, 1)}
	c.enqueue(to, d)
	select {
	case outcomes := <-d.outcomes:
		if outcomes != nil {
			return outcomes
		}
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	_, partitions := p.contents()
	return forAll(partitions, kerr.CoordinatorNotAvailable)
}

func (c *courier[P]) enqueue(to *metadata.Broker, d delivery[P]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	r := c.routes[to.ID]
	if r == nil || r.to.Incarnation != to.Incarnation {
		r.hangUp()
		r = &route[P]{to: to}
		c.routes[to.ID] = r
	}
	r.waiting = append(r.waiting, d)
	if r.busy == maxConnections {
		return
	}
	var client *protocol.Client
	if last := len(r.idle) - 1; last >= 0 {
		client, r.idle = r.idle[last], r.idle[:last]
	} else {
		client = c.dial(r.to)
	}
	r.busy++
	load := r.load()
	c.done.Go(func() {
		for ok := true; ok; load, ok = c.reload(to.ID, r, client) {
			c.carry(client, load)
		}
	})
}

// reload returns a connection's next load, or else puts the connection away.
func (c *courier[P]) reload(to ids.Node, r *route[P], client *protocol.Client) ([]delivery[P], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(r.waiting) > 0 {
		return r.load(), true
	}
	r.busy--
	r.idle = append(r.idle, client)
	if c.routes[to] != r {
		r.hangUp()
	}
	return nil, false
}

// load takes as many waiting parcels as make one request.
func (r *route[P]) load() (load []delivery[P]) {
	for bytes := 0; len(r.waiting) > 0 && len(load) < maxParcels && bytes < maxLoadBytes; {
		d := r.waiting[0]
		r.waiting[0], r.waiting = delivery[P]{}, r.waiting[1:]
		if d.wanted.Err() != nil {
			continue
		}
		id, partitions := d.parcel.contents()
		load, bytes = append(load, d), bytes+len(id)
		for _, p := range partitions {
			bytes += len(p.Topic) + 8
		}
	}
	return load
}

func (c *courier[P]) carry(client *protocol.Client, load []delivery[P]) {
	if len(load) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	parcels := make([]P, len(load))
	for i, d := range load {
		parcels[i] = d.parcel
	}
	codes, err := c.exchange(ctx, client, parcels)
	for _, d := range load {
		_, partitions := d.parcel.contents()
		if err != nil || len(codes) < len(partitions) {
			d.outcomes <- nil
			continue
		}
		outcomes := make([]error, len(partitions))
		for i := range outcomes {
			outcomes[i] = kerr.ErrorForCode(codes[i])
		}
		codes = codes[len(partitions):]
		d.outcomes <- outcomes
	}
}

// hangUp closes the idle connections of a route, which may be nil.
func (r *route[P]) hangUp() {
	if r == nil {
		return
	}
	for _, client := range r.idle {
		client.Close()
	}
	r.idle = nil
}

func (c *courier[P]) close() {
	c.mu.Lock()
	c.stop()
	for _, r := range c.routes {
		r.hangUp()
	}
	clear(c.routes)
	c.mu.Unlock()
	c.done.Wait()
}
