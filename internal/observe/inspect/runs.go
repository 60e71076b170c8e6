package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/internal/observe/query"
)

var runQuery = query.Query[struct{}, string]{Name: "run", Answer: func(_ context.Context, n *query.Node, _ struct{}) (string, error) {
	return n.Run(), nil
}}

// Runs returns the ids of the runs of the brokers that answer now. Unlike anything in the metadata,
// they are not shared with a copy of the cluster.
func (c *Cluster) Runs(ctx context.Context) []string {
	runs := []string{}
	for _, run := range runQuery.AskAll(ctx, c, query.EveryBroker(c.Metadata(), struct{}{})) {
		runs = append(runs, run)
	}
	slices.Sort(runs)
	return runs
}
