package inspect

import (
	"context"
	"slices"
)

var runQuery = query[struct{}, string]{name: "run", answer: func(_ context.Context, n *Node, _ struct{}) (string, error) {
	return n.Run(), nil
}}

// Runs returns the ids of the runs of the brokers that answer now. Unlike anything in the metadata,
// they are not shared with a copy of the cluster.
func (c *Cluster) Runs(ctx context.Context) []string {
	runs := []string{}
	for _, run := range runQuery.askAll(ctx, c, everyBroker(c.Metadata(), struct{}{})) {
		runs = append(runs, run)
	}
	slices.Sort(runs)
	return runs
}
