// Package group coordinates consumer groups and keeps their committed offsets, as a machine on the
// runtime of package coordinator. Its records are Kafka's, in __consumer_offsets.
//
// A group follows either the classic protocol, in which the members' leader assigns, or the consumer
// protocol of KIP-848, in which the coordinator does. Offsets are kept apart from both, so they
// outlast a change of protocol, and a group may consist of nothing but offsets.
//
// It is part of the broker's insides and may change in any release.
package group

import (
	"context"

	"github.com/kserve-broker/kserve/coordinator"
)

// Coordinator is this broker's share of the work.
type Coordinator struct {
	*coordinator.Runtime[*shard]
}

// Options are what a coordinator is made from.
type Options struct {
	coordinator.Options
}

// New returns a coordinator that leads nothing yet.
func New(opts Options) *Coordinator {
	return &Coordinator{coordinator.New(opts.Options, func() *shard { return newShard(opts.Config, opts.Logger) })}
}

// Client is where a member's requests come from.
type Client struct {
	ID, Host string
}

// run runs an event on the shard of a group.
func run[T any](ctx context.Context, c *Coordinator, groupID string, event func(*shard, *coordinator.Event) (T, error)) (T, error) {
	return coordinator.Run(ctx, c.Runtime, c.ShardOf(groupID), event)
}
