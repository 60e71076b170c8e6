package inspect

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// catchUpInterval is how often CatchUp looks at the metadata.
const catchUpInterval = 2 * time.Millisecond

// BrokerInTouch returns an active broker that has a link with the controller, and prefers one in this process.
func (c *Cluster) BrokerInTouch(ctx context.Context) (ids.Node, error) {
	image := c.Metadata()
	report := c.askStatus(ctx, image)
	if report.leader == quorum.NoLeader {
		return ids.NoNode, admin.Unavailable("the cluster has no controller: bring most of the voters back, and try again")
	}
	brokers := slices.Concat(c.Local(), slices.Sorted(maps.Keys(report.answered)))
	i := slices.IndexFunc(brokers, func(id ids.Node) bool { return image.Broker(id).IsActive() && report.follows(id) })
	if i < 0 {
		return ids.NoNode, admin.Unavailable("no active broker is in touch with the controller: start one, and try again")
	}
	return brokers[i], nil
}

// CatchUp waits, for a second at most, until this process has applied all the metadata that a broker has.
func (c *Cluster) CatchUp(ctx context.Context, broker ids.Node) {
	ctx, cancel := context.WithTimeout(ctx, query.Timeout)
	defer cancel()
	s, err := statusQuery.Ask(ctx, c, broker, struct{}{})
	// A change has been made whether or not it shows here in time, so a failure to catch up is no error.
	_ = admin.Retry(ctx, backoff.New(catchUpInterval, catchUpInterval), func() (bool, error) { return c.Metadata().Index >= s.Index, err })
}
