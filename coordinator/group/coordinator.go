// Package group coordinates consumer groups and keeps their committed offsets, as a machine on the
// runtime of package coordinator. Its records are Kafka's, in __consumer_offsets.
//
// A group is either classic, in which case the members' leader assigns (classic*.go), or modern, in which case the
// coordinator does (modern*.go). The consumer group of KIP-848 is a type of modern group (consumer*.go), and so is the
// share group of KIP-932 (share*.go). All other files know a group only by its interfaces, and record_types.go lists the
// types. Offsets are kept apart from the groups, so they outlast a change of type, and a group may consist of nothing but offsets.
//
// It is part of the broker's insides and may change in any release.
package group

import (
	"context"
	"sync"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
)

// Coordinator serves the groups of the shards that this broker leads.
type Coordinator struct {
	*coordinator.Runtime[*shard]
	persister share.Persister
}

// Options are what a coordinator is made from.
type Options struct {
	coordinator.Options
	// Authorizer limits what a regular expression matches for the members that have a principal.
	Authorizer TopicAuthorizer
	// Persister reaches the state of share groups.
	Persister share.Persister
}

// New returns a coordinator that leads nothing yet.
func New(opts Options) *Coordinator { return newCoordinator(opts, newReplayers()) }

func newCoordinator(opts Options, replayers map[recordType]replayer) *Coordinator {
	return &Coordinator{coordinator.New(opts.Options, func() *shard { return newShard(opts, replayers) }), opts.Persister}
}

// TopicAuthorizer reports whether a client may know of a topic.
type TopicAuthorizer func(image *metadata.Image, client Client, topic string) bool

// Client is where a member's requests come from.
type Client struct {
	ID, Host string
	// Principal is set only for a member of the consumer protocol to which ACLs apply.
	Principal string
}

// run runs an event on the shard of a group.
func run[T any](ctx context.Context, c *Coordinator, groupID string, event func(*shard, *coordinator.Event) (T, error)) (T, error) {
	return coordinator.Run(ctx, c.Runtime, c.ShardOf(groupID), event)
}

// Outcome is the answer for one of the groups that a request names.
type Outcome[T any] struct {
	Value T
	Err   error
}

// runEach calls visit for each of several groups, in one event for each shard. The shards run
// concurrently, so that a request waits for the slowest and not for their sum.
func runEach[T any](ctx context.Context, c *Coordinator, ids []string,
	visit func(s *shard, e *coordinator.Event, i int) (T, error),
) []Outcome[T] {
	byShard := map[coordinator.Shard][]int{}
	for i, id := range ids {
		at := c.ShardOf(id)
		byShard[at] = append(byShard[at], i)
	}
	outcomes := make([]Outcome[T], len(ids))
	var shards sync.WaitGroup
	for at, indexes := range byShard {
		shards.Go(func() {
			_, err := coordinator.Run(ctx, c.Runtime, at, func(s *shard, e *coordinator.Event) (struct{}, error) {
				for _, i := range indexes {
					outcomes[i].Value, outcomes[i].Err = visit(s, e, i)
				}
				return struct{}{}, nil
			})
			if err != nil {
				for _, i := range indexes {
					outcomes[i] = Outcome[T]{Err: err}
				}
			}
		})
	}
	shards.Wait()
	return outcomes
}
