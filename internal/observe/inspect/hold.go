package inspect

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// CommitHold asks that no transaction be committed for a time. With 0, commits go on at once.
type CommitHold struct {
	Ms int64 `json:"ms"`
}

var holdQuery = query[time.Duration, struct{}]{name: "hold-commits", answer: holdOnNode}

func holdOnNode(_ context.Context, n *Node, d time.Duration) (struct{}, error) {
	n.Txns.HoldCommits(d)
	return struct{}{}, nil
}

// HoldCommits has every active broker's transaction coordinator delay commits for d. After an error, some may do so.
func (c *Cluster) HoldCommits(ctx context.Context, d time.Duration) error {
	image := c.Metadata()
	asked := everyBroker(image, d)
	maps.DeleteFunc(asked, func(id ids.Node, _ time.Duration) bool { return !image.Broker(id).IsActive() })
	if held := holdQuery.askAll(ctx, c, asked); len(held) < len(asked) {
		return fmt.Errorf("only %d of %d brokers have answered (%w): check that all are up and run this release",
			len(held), len(asked), quorum.ErrUnreachable)
	}
	return nil
}
