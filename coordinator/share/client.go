package share

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// firstRetry and lastRetry bound the pause between two attempts.
const firstRetry, lastRetry = 5 * time.Millisecond, 250 * time.Millisecond

// client implements [Persister]. It calls this broker's coordinator directly, and the others through Kafka's APIs.
type client struct {
	local *Coordinator
	// life ends when the coordinator is closed.
	life context.Context
	stop context.CancelFunc

	initializations *coordinator.Sender[request[Initialization], answer[none]]
	reads           *coordinator.Sender[request[record.Epoch], answer[State]]
	writes          *coordinator.Sender[request[Update], answer[none]]
	deletions       *coordinator.Sender[request[none], answer[none]]
	summaries       *coordinator.Sender[request[none], answer[Summary]]
}

func newClient(local *Coordinator) *client {
	opts, timeout := local.Options, local.WriteTimeout+coordinator.TransitTime
	c := &client{
		local:           local,
		initializations: coordinator.NewSender(opts, timeout, exchangeInitializations),
		reads:           coordinator.NewSender(opts, timeout, exchangeReads),
		writes:          coordinator.NewSender(opts, timeout, exchangeWrites),
		deletions:       coordinator.NewSender(opts, timeout, exchangeDeletions),
		summaries:       coordinator.NewSender(opts, timeout, exchangeSummaries),
	}
	c.life, c.stop = context.WithCancel(context.Background())
	return c
}

func (c *client) close() {
	c.stop()
	c.initializations.Close()
	c.reads.Close()
	c.writes.Close()
	c.deletions.Close()
	c.summaries.Close()
}

func (c *client) Initialize(ctx context.Context, group string, partitions []Initialization) []error {
	return forEach(ctx, len(partitions), func(ctx context.Context, i int) error {
		init := partitions[i]
		_, err := call(ctx, c, c.initializations, request[Initialization]{Key{group, init.Partition}, init},
			func() (none, error) { return none{}, c.local.Initialize(ctx, group, init) })
		return err
	})
}

func (c *client) Read(ctx context.Context, key Key, leader record.Epoch) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, RetryLimit)
	defer cancel()
	return call(ctx, c, c.reads, request[record.Epoch]{key, leader}, func() (State, error) { return c.local.Read(ctx, key, leader) })
}

func (c *client) Write(ctx context.Context, key Key, update Update) error {
	ctx, cancel := context.WithTimeout(ctx, RetryLimit)
	defer cancel()
	_, err := call(ctx, c, c.writes, request[Update]{key, update}, func() (none, error) { return none{}, c.local.Write(ctx, key, update) })
	return err
}

func (c *client) Delete(ctx context.Context, group string, partitions []metadata.PartitionID) []error {
	return forEach(ctx, len(partitions), func(ctx context.Context, i int) error {
		key := Key{group, partitions[i]}
		_, err := call(ctx, c, c.deletions, request[none]{key: key}, func() (none, error) { return none{}, c.local.Delete(ctx, key) })
		return err
	})
}

func (c *client) Summarize(ctx context.Context, group string, partitions []metadata.PartitionID) ([]Summary, []error) {
	summaries := make([]Summary, len(partitions))
	return summaries, forEach(ctx, len(partitions), func(ctx context.Context, i int) (err error) {
		key := Key{group, partitions[i]}
		summaries[i], err = call(ctx, c, c.summaries, request[none]{key: key},
			func() (Summary, error) { return c.local.Summarize(ctx, key) })
		return err
	})
}

// forEach makes several calls concurrently, all within one [RetryLimit], and returns their errors.
func forEach(ctx context.Context, count int, each func(context.Context, int) error) []error {
	ctx, cancel := context.WithTimeout(ctx, RetryLimit)
	defer cancel()
	errs := make([]error, count)
	var calls Calls
	for i := range count {
		calls.Go(func() { errs[i] = each(ctx, i) })
	}
	calls.Wait()
	return errs
}

// Calls runs the calls for several share partitions concurrently, so that their waits for a commit overlap. One goroutine uses it.
type Calls struct {
	running sync.WaitGroup
	slots   chan struct{}
}

// Go starts a call. It first waits while as many are running as fill a batch.
func (c *Calls) Go(call func()) {
	if c.slots == nil {
		c.slots = make(chan struct{}, coordinator.MaxBatchRequests)
	}
	c.slots <- struct{}{}
	c.running.Go(func() {
		call()
		<-c.slots
	})
}

// Wait returns once all calls have.
func (c *Calls) Wait() { c.running.Wait() }

// call takes a request to the coordinator of its key until that gives a lasting answer, or the context ends. If that
// coordinator is this broker, it runs locally instead.
func call[In, Out any](
	ctx context.Context, c *client, sender *coordinator.Sender[request[In], answer[Out]], req request[In], locally func() (Out, error),
) (Out, error) {
	var zero Out
	attempt := func() (Out, error) {
		to, err := c.find(ctx, req.key)
		if err != nil {
			return zero, err
		}
		if to.ID == c.local.Config.ID {
			return locally()
		}
		a, answered := sender.Send(ctx, to, req)
		if !answered {
			return zero, errcode.New(kerr.CoordinatorNotAvailable, "Broker %d does not answer.", to.ID)
		}
		return a.value, a.err
	}
	var err error = kerr.CoordinatorNotAvailable
	for retry := backoff.New(firstRetry, lastRetry); ctx.Err() == nil && c.life.Err() == nil; retry.Sleep(ctx) {
		var value Out
		value, err = attempt()
		if !c.mayPass(err, req.key) {
			return value, err
		}
	}
	return zero, errcode.New(kerr.CoordinatorNotAvailable, "The share coordinator cannot be reached: %v", err)
}

// find returns the coordinator of a key. The first call in a cluster creates the topic.
func (c *client) find(ctx context.Context, key Key) (*metadata.Broker, error) {
	if err := c.local.CreateTopic(ctx); err != nil {
		return nil, err
	}
	return c.local.Coordinator(key.String())
}

// mayPass reports whether another attempt could end otherwise.
func (c *client) mayPass(err error, key Key) bool {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return c.local.Replicas.Image().Partition(key.Partition) != nil // One of the two brokers has the older metadata.
	}
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) ||
		errors.Is(err, kerr.CoordinatorLoadInProgress)
}
