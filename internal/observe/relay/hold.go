package relay

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

var holdQuery = query.Query[time.Duration, struct{}]{Name: "hold-commits", Answer: holdOnNode}

func holdOnNode(_ context.Context, n *query.Node, d time.Duration) (struct{}, error) {
	n.Txns.HoldCommits(d)
	return struct{}{}, nil
}

// HoldCommits has every active broker's transaction coordinator delay commits for d. After an error, some
// of them may be holding commits all the same.
func (c Cluster) HoldCommits(ctx context.Context, d time.Duration) error {
	image := c.Metadata()
	asked := query.EveryBroker(image, d)
	maps.DeleteFunc(asked, func(id ids.Node, _ time.Duration) bool { return !image.Broker(id).IsActive() })
	if held := holdQuery.AskAll(ctx, c, asked); len(held) < len(asked) {
		return fmt.Errorf("only %d of %d brokers have answered (%w): check that all are up and run this release",
			len(held), len(asked), quorum.ErrUnreachable)
	}
	return nil
}
