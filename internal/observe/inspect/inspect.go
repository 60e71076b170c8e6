// Package inspect shows a cluster to the console and to the metrics. Each running node answers
// questions about itself, and a [Cluster] puts the answers of all nodes together, whether they run in
// this process or in another. Nothing here runs, or costs anything, until somebody asks.
//
// The JSON forms of the exported types are offered to users. The Go API is part of the broker's
// insides and may change in any release.
package inspect

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/timeline"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

// Node is the parts of one run of a node. They may be read after the run has ended.
type Node struct {
	Config *config.Node
	Image  func() *metadata.Image
	Quorum *quorum.Node
	Disk   *vfs.Watch
	// Faults, if set, lists those in force in the node's process.
	Faults func() []fault.Fault

	// The rest are nil on a node that is only a controller.
	Replicas *replica.Manager
	Groups   *group.Coordinator
	Txns     *txn.Coordinator
	Traffic  *traffic.Meter
	// Run returns the id of this run of the broker.
	Run func() string
	// Ask answers a request with every right.
	Ask func(context.Context, kmsg.Request) (kmsg.Response, error)
}

// Process is the nodes that run in this process.
type Process interface {
	// Local lists their ids, whether or not they are running.
	Local() []ids.Node
	// Voters lists the nodes that elect the controller, in any process, in the order of their ids.
	Voters() []ids.Node
	// Awake returns a local node, or nil if it is down or paused.
	Awake(ids.Node) *Node
	// Metadata returns the newest image that any of them knows or has known.
	Metadata() *metadata.Image
	// Faults lists those in force, oldest first.
	Faults() []fault.Fault
}

// Cluster is the whole cluster, as one process can see it. It is safe for concurrent use.
type Cluster struct {
	Process
	Timeline timeline.Timeline
	// Rosters has the clients of each local node, whether or not it is running. It is fixed before the first question.
	Rosters map[ids.Node]*traffic.Roster

	firstStarts firstStarts
}

// awake returns the local nodes that can answer.
func (c *Cluster) awake() (nodes []*Node) {
	for _, id := range c.Local() {
		if n := c.Awake(id); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
