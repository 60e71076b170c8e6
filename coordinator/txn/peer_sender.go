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
	// maxConnections is the number of batches that a peerSender may have in flight to one broker. It takes that many
	// slow batches to delay another.
	maxConnections = 8
	// maxBatchRequests and maxBatchBytes keep a batch within the frame limit of its API.
	maxBatchRequests, maxBatchBytes = 256, 1 << 20
	// transitTime is the time allowed for the network, on top of the time for which the other broker may wait.
	transitTime = time.Second
)

// peerRequest is what one transaction asks of another broker: an [Addition] or a [MarkerBatch].
type peerRequest interface {
	// contents returns the parts whose size varies. Each of the partitions gets an outcome.
	contents() (id string, partitions []replica.TopicPartition)
}

// exchange sends a batch of requests as one Kafka request, and returns the error code of each partition in order.
type exchange[R peerRequest] func(context.Context, *protocol.Client, []R) ([]int16, error)

// peerSender sends one kind of request to other brokers. A request is sent at once if a connection is free. Otherwise it
// waits, and is sent in one batch with the other waiting requests. An idle peerSender has no goroutine.
type peerSender[R peerRequest] struct {
	dial     func(to *metadata.Broker) *protocol.Client
	timeout  time.Duration
	exchange exchange[R]

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu     sync.Mutex // guards queues, and ensures that no goroutine starts after stop
	queues map[ids.Node]*peerQueue[R]
}

// peerQueue holds the requests for, and the connections to, one incarnation of a broker.
type peerQueue[R peerRequest] struct {
	to *metadata.Broker
	// waiting has one entry for each call of send. The entry of a canceled call stays until takeBatch reaches it.
	waiting []pendingRequest[R]
	idle    []*protocol.Client
	busy    int // the number of connections in use
}

// pendingRequest is one call of send. The channel gets nil if the broker does not answer.
type pendingRequest[R peerRequest] struct {
	request  R
	ctx      context.Context
	outcomes chan []error
}

func newPeerSender[R peerRequest](
	dial func(*metadata.Broker) *protocol.Client, timeout time.Duration, exchange exchange[R],
) *peerSender[R] {
	ctx, stop := context.WithCancel(context.Background())
	return &peerSender[R]{dial: dial, timeout: timeout, exchange: exchange, ctx: ctx, stop: stop, queues: map[ids.Node]*peerQueue[R]{}}
}

// send returns an outcome for each of the request's partitions. If the broker does not answer, each outcome is
// COORDINATOR_NOT_AVAILABLE.
func (s *peerSender[R]) send(ctx context.Context, to *metadata.Broker, request R) []error {
	pending := pendingRequest[R]{request, ctx, make(chan []error, 1)}
	s.enqueue(to, pending)
	select {
	case outcomes := <-pending.outcomes:
		if outcomes != nil {
			return outcomes
		}
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	_, partitions := request.contents()
	return forAll(partitions, kerr.CoordinatorNotAvailable)
}

// enqueue adds a request to its broker's queue, and starts a goroutine to send it unless all connections are in use.
func (s *peerSender[R]) enqueue(to *metadata.Broker, pending pendingRequest[R]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	q := s.queues[to.ID]
	if q == nil || q.to.Incarnation != to.Incarnation {
		q.closeIdle()
		q = &peerQueue[R]{to: to}
		s.queues[to.ID] = q
	}
	q.waiting = append(q.waiting, pending)
	if q.busy == maxConnections {
		return
	}
	var client *protocol.Client
	if last := len(q.idle) - 1; last >= 0 {
		client, q.idle = q.idle[last], q.idle[:last]
	} else {
		client = s.dial(q.to)
	}
	q.busy++
	batch := q.takeBatch()
	s.done.Go(func() {
		for ok := true; ok; batch, ok = s.nextBatch(to.ID, q, client) {
			s.sendBatch(client, batch)
		}
	})
}

// nextBatch returns the next batch for a connection. If no request waits, it makes the connection idle and reports
// false.
func (s *peerSender[R]) nextBatch(to ids.Node, q *peerQueue[R], client *protocol.Client) ([]pendingRequest[R], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(q.waiting) > 0 {
		return q.takeBatch(), true
	}
	q.busy--
	q.idle = append(q.idle, client)
	if s.queues[to] != q {
		q.closeIdle()
	}
	return nil, false
}

// takeBatch removes as many requests from the queue as fit one batch, and drops those that were canceled.
func (q *peerQueue[R]) takeBatch() (batch []pendingRequest[R]) {
	for bytes := 0; len(q.waiting) > 0 && len(batch) < maxBatchRequests && bytes < maxBatchBytes; {
		pending := q.waiting[0]
		q.waiting[0], q.waiting = pendingRequest[R]{}, q.waiting[1:]
		if pending.ctx.Err() != nil {
			continue
		}
		id, partitions := pending.request.contents()
		batch, bytes = append(batch, pending), bytes+len(id)
		for _, p := range partitions {
			bytes += len(p.Topic) + 8
		}
	}
	return batch
}

func (s *peerSender[R]) sendBatch(client *protocol.Client, batch []pendingRequest[R]) {
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	requests := make([]R, len(batch))
	for i, pending := range batch {
		requests[i] = pending.request
	}
	codes, err := s.exchange(ctx, client, requests)
	for _, pending := range batch {
		_, partitions := pending.request.contents()
		if err != nil || len(codes) < len(partitions) {
			pending.outcomes <- nil
			continue
		}
		outcomes := make([]error, len(partitions))
		for i := range outcomes {
			outcomes[i] = kerr.ErrorForCode(codes[i])
		}
		codes = codes[len(partitions):]
		pending.outcomes <- outcomes
	}
}

// closeIdle closes the idle connections. The queue may be nil.
func (q *peerQueue[R]) closeIdle() {
	if q == nil {
		return
	}
	for _, client := range q.idle {
		client.Close()
	}
	q.idle = nil
}

func (s *peerSender[R]) close() {
	s.mu.Lock()
	s.stop()
	for _, q := range s.queues {
		q.closeIdle()
	}
	clear(s.queues)
	s.mu.Unlock()
	s.done.Wait()
}
