// Package inspect shows a cluster to the console and to the metrics. Each running node answers
// questions about itself, and a [Cluster] puts the answers of all nodes together, whether they run in
// this process or in another. Nothing here runs, or costs anything, until somebody asks, and nothing
// here changes the cluster: package admin does that.
//
// The JSON forms of the exported types are offered to users. The Go API is part of the broker's
// insides and may change in any release.
package inspect

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/internal/observe/timeline"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

// Cluster is the whole cluster, as one process can see it. It is safe for concurrent use.
type Cluster struct {
	query.Process
	Timeline timeline.Timeline
	// ClientLists has the clients of each local node, whether or not it is running. It must be set before the first question.
	ClientLists map[ids.Node]*traffic.ClientList

	firstStarts firstStarts
}

// Queries lists what another process may ask on behalf of this package.
func Queries() []query.Served {
	return []query.Served{
		statusQuery, workloadQuery, clientsQuery, runQuery, faultsQuery, appliedQuery,
		instancesQuery, instanceMetricsQuery,
		usageQuery, replicaQuery, watermarkQuery, configQuery, deletionQuery,
		groupsQuery, groupTopicsQuery, groupQuery.From(nil), backlogQuery.From(nil),
	}
}
