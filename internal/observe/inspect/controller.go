package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/admin"
)

const (
	// catchUpInterval is how often this process looks whether it has learnt of its own change.
	catchUpInterval = 2 * time.Millisecond
)

// askController has the controller make a change, through a broker that is in touch with it. What
// this process shows afterwards includes the change.
func (c *Cluster) askController(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	image := c.Metadata()
	roll := c.callRoll(ctx, image)
	if roll.leader == quorum.NoLeader {
		return nil, admin.Unavailable("the cluster has no controller: bring most of the voters back, and try again")
	}
	brokers := slices.Concat(c.Local(), slices.Sorted(maps.Keys(roll.answered)))
	i := slices.IndexFunc(brokers, func(id ids.Node) bool { return image.Broker(id).IsActive() && roll.follows(id) })
	if i < 0 {
		return nil, admin.Unavailable("no active broker is in touch with the controller: start one, and try again")
	}
	ctx, cancel := context.WithTimeout(ctx, admin.ChangeTimeout)
	defer cancel()
	resp, err := c.askBroker(ctx, brokers[i], req)
	if err != nil {
		return nil, fmt.Errorf("broker %d has not answered, so the change may or may not have been made: %w", brokers[i], err)
	}
	c.catchUp(ctx, brokers[i])
	return resp, nil
}

// catchUp waits a little for this process to know what a broker does.
func (c *Cluster) catchUp(ctx context.Context, broker ids.Node) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s, err := standingQuery.ask(ctx, c, broker, struct{}{})
	for err == nil && c.Metadata().Index < s.Index {
		select {
		case <-time.After(catchUpInterval):
		case <-ctx.Done():
			return
		}
	}
}
