// Package share is the share coordinator, which keeps the state of share partitions in __share_group_state, and the
// [Persister] through which the group coordinator and the partitions' leaders reach that state.
//
// A share partition is one partition as one share group sees it. Its state is a start offset, below which every delivery is
// complete, and batches that give the delivery state of offsets above. The log holds a snapshot of that state, followed by
// updates. Two epochs fence writers: the group coordinator raises the state epoch when it initializes the state anew, and a
// partition's leader raises the leader epoch when it reads the state. Whatever a deposed leader writes is thus either refused, or
// seen by its successor.
//
// The package is internal to the broker and may change in any release.
package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Coordinator coordinates the share partitions of the shards that this broker leads. Its methods make one attempt at what
// those of [Persister] do, and may also return the errors of [coordinator.Run].
type Coordinator struct {
	*coordinator.Runtime[*shard]
	client *client
}

// New returns a coordinator that leads nothing yet.
func New(opts coordinator.Options) *Coordinator {
	opts.WriteTimeout = opts.Config.ShareCoordinator.WriteTimeout
	c := &Coordinator{Runtime: coordinator.New(opts, func() *shard { return newShard(opts.Config, opts.Logger) })}
	c.client = newClient(c)
	return c
}

// Persister returns this broker's way to all share coordinators, including this one.
func (c *Coordinator) Persister() Persister { return c.client }

// Close drops every shard, and fails the calls of the [Persister].
func (c *Coordinator) Close() {
	c.client.close()
	c.Runtime.Close()
}

// CreateTopic creates __share_group_state unless it exists. That waits for the format in which every broker is a share coordinator.
func (c *Coordinator) CreateTopic(ctx context.Context) error {
	if c.Cluster.Image().Format() < metadata.Format2 {
		return errcode.New(kerr.CoordinatorNotAvailable, "There is no share coordinator until every node has been upgraded.")
	}
	return c.Runtime.CreateTopic(ctx)
}

// Initialize creates or replaces the state of a share partition.
func (c *Coordinator) Initialize(ctx context.Context, group string, init Initialization) error {
	return c.change(ctx, Key{group, init.Partition}, func(s *shard, e *coordinator.Event) error { return s.initialize(e, group, init) })
}

// Read returns the state of a share partition, and fences the leaders of earlier epochs.
func (c *Coordinator) Read(ctx context.Context, key Key, leader record.Epoch) (State, error) {
	return run(ctx, c, key, func(s *shard, e *coordinator.Event) (State, error) { return s.read(e, key, leader) })
}

// Write changes the state of a share partition.
func (c *Coordinator) Write(ctx context.Context, key Key, update Update) error {
	return c.change(ctx, key, func(s *shard, e *coordinator.Event) error { return s.write(e, key, update) })
}

// Delete deletes the state of a share partition.
func (c *Coordinator) Delete(ctx context.Context, key Key) error {
	return c.change(ctx, key, func(s *shard, e *coordinator.Event) error { return s.delete(e, key) })
}

// Summarize returns the summary of a share partition.
func (c *Coordinator) Summarize(ctx context.Context, key Key) (Summary, error) {
	return run(ctx, c, key, func(s *shard, e *coordinator.Event) (Summary, error) { return s.summarize(e, key) })
}

// run runs an event on the shard of a key. With an error, it returns the zero value.
func run[T any](ctx context.Context, c *Coordinator, key Key, event func(*shard, *coordinator.Event) (T, error)) (T, error) {
	value, err := coordinator.Run(ctx, c.Runtime, c.ShardOf(key.String()), event)
	if err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

func (c *Coordinator) change(ctx context.Context, key Key, event func(*shard, *coordinator.Event) error) error {
	_, err := run(ctx, c, key, func(s *shard, e *coordinator.Event) (none, error) { return none{}, event(s, e) })
	return err
}

// none stands for an argument or a result that an operation does not have.
type none struct{}
