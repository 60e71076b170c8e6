package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxConnections is the number of batches that a Sender may have in flight to one broker. It takes that many
	// slow batches to delay another.
	maxConnections = 8
	// MaxBatchRequests and maxBatchBytes keep a batch within the frame limit of its API.
	MaxBatchRequests, maxBatchBytes = 256, 1 << 20
	// TransitTime is the time allowed for the network, on top of the time for which the other broker may wait.
	TransitTime = time.Second
)

// PeerRequest is what one caller asks of another broker.
type PeerRequest interface {
	// Size returns about how many bytes the request adds to a batch.
	Size() int
	// BatchKey returns what the requests of one batch must have in common.
	BatchKey() string
}

// Exchange sends a batch of requests as one Kafka request, and returns their answers in order.
type Exchange[R PeerRequest, A any] func(context.Context, *protocol.Client, []R) ([]A, error)

// Sender sends one kind of request to other brokers. A request is sent at once if a connection is free. Otherwise it
// waits, and is sent in one batch with other waiting requests. An idle Sender has no goroutine.
type Sender[R PeerRequest, A any] struct {
	dial     func(to *metadata.Broker) *protocol.Client
	timeout  time.Duration
	exchange Exchange[R, A]

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu     sync.Mutex // guards queues, and ensures that no goroutine starts after stop
	queues map[ids.Node]*peerQueue[R, A]
}

// peerQueue holds the requests for, and the connections to, one incarnation of a broker.
type peerQueue[R PeerRequest, A any] struct {
	to *metadata.Broker
	// waiting has one entry for each call of Send. The entry of a canceled call stays until takeBatch drops it.
	waiting []pendingRequest[R, A]
	idle    []*protocol.Client
	busy    int // the number of connections in use
}

// pendingRequest is one call of Send. The channel is closed without an answer if the broker gives none.
type pendingRequest[R PeerRequest, A any] struct {
	request R
	ctx     context.Context
	answer  chan A
}

// NewSender returns a Sender that gives each exchange the time of timeout.
func NewSender[R PeerRequest, A any](opts Options, timeout time.Duration, exchange Exchange[R, A]) *Sender[R, A] {
	dial := func(to *metadata.Broker) *protocol.Client {
		return protocol.NewClient(opts.Dialer, to.PeerAddr(), opts.Replicas.Image().PeerClientID(opts.Config.ID, to))
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Sender[R, A]{dial: dial, timeout: timeout, exchange: exchange, ctx: ctx, stop: stop, queues: map[ids.Node]*peerQueue[R, A]{}}
}

// Send returns a broker's answer to a request, or reports false. The request may have taken effect in either case.
func (s *Sender[R, A]) Send(ctx context.Context, to *metadata.Broker, request R) (answer A, answered bool) {
	pending := pendingRequest[R, A]{request, ctx, make(chan A, 1)}
	s.enqueue(to, pending)
	select {
	case answer, answered = <-pending.answer:
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return answer, answered
}

// enqueue adds a request to its broker's queue, and starts a goroutine to send it unless all connections are in use.
func (s *Sender[R, A]) enqueue(to *metadata.Broker, pending pendingRequest[R, A]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	q := s.queues[to.ID]
	if q == nil || q.to.Incarnation != to.Incarnation {
		q.closeIdle()
		q = &peerQueue[R, A]{to: to}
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
func (s *Sender[R, A]) nextBatch(to ids.Node, q *peerQueue[R, A], client *protocol.Client) ([]pendingRequest[R, A], bool) {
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

// takeBatch removes as many requests from the queue as fit in one batch with the oldest, and drops those that were canceled.
func (q *peerQueue[R, A]) takeBatch() (batch []pendingRequest[R, A]) {
	bytes := 0
	q.waiting = slices.DeleteFunc(q.waiting, func(pending pendingRequest[R, A]) bool {
		if pending.ctx.Err() != nil {
			return true
		}
		full := len(batch) == MaxBatchRequests || bytes >= maxBatchBytes
		if full || len(batch) > 0 && pending.request.BatchKey() != batch[0].request.BatchKey() {
			return false
		}
		batch, bytes = append(batch, pending), bytes+pending.request.Size()
		return true
	})
	return batch
}

func (s *Sender[R, A]) sendBatch(client *protocol.Client, batch []pendingRequest[R, A]) {
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	requests := make([]R, len(batch))
	for i, pending := range batch {
		requests[i] = pending.request
	}
	answers, err := s.exchange(ctx, client, requests)
	for i, pending := range batch {
		if err == nil && i < len(answers) {
			pending.answer <- answers[i]
		}
		close(pending.answer)
	}
}

// closeIdle closes the idle connections. The queue may be nil.
func (q *peerQueue[R, A]) closeIdle() {
	if q == nil {
		return
	}
	for _, client := range q.idle {
		client.Close()
	}
	q.idle = nil
}

// Close fails the requests that are under way, and closes the connections.
func (s *Sender[R, A]) Close() {
	s.mu.Lock()
	s.stop()
	for _, q := range s.queues {
		q.closeIdle()
	}
	clear(s.queues)
	s.mu.Unlock()
	s.done.Wait()
}
