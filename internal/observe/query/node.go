// Package query lets one process put questions to all nodes of a cluster. A node in the same process answers by a
// function call. A question to a node in another process travels as JSON over the links of the metadata quorum.
//
// The package knows no question of its own: packages inspect, browse and relay define them. The name of a query and the
// field names of its question and answer are a wire format, since nodes of different releases talk to each other.
package query

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

// Node holds the parts of a node from one start to the next stop. They may still be read after the stop.
type Node struct {
	Config *config.Node
	Image  func() *metadata.Image
	Quorum *quorum.Node
	Disk   *vfs.Watch
	// Faults, if set, lists the faults in force in the node's process.
	Faults func() []fault.Fault

	// The remaining fields are nil on a node that is only a controller.
	Replicas *replica.Manager
	Groups   *group.Coordinator
	Txns     *txn.Coordinator
	Traffic  *traffic.Recorder
	// Telemetry has the metrics that clients have pushed.
	Telemetry *telemetry.Receiver
	// Run returns the id of this run of the broker.
	Run func() string
	// Ask answers a request with every right.
	Ask func(context.Context, kmsg.Request) (kmsg.Response, error)
}

// Process is the nodes that run in this process.
type Process interface {
	// Local lists the ids of these nodes, whether or not they are running.
	Local() []ids.Node
	// Voters lists the nodes that elect the controller, in any process, in the order of their ids.
	Voters() []ids.Node
	// Awake returns a local node, or nil if it is down or paused.
	Awake(ids.Node) *Node
	// Metadata returns the newest image that any local node knows or has known.
	Metadata() *metadata.Image
	// Faults lists the faults in force, oldest first.
	Faults() []fault.Fault
}

// AwakeNodes returns the local nodes that can answer.
func AwakeNodes(p Process) (nodes []*Node) {
	for _, id := range p.Local() {
		if n := p.Awake(id); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
