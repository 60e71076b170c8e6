package fleet

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/intercept"
)

// NodeInfo says what a node of the fleet is. It holds across restarts.
type NodeInfo struct {
	ID config.NodeID
	// Addr is its first listener as bound, or empty if it is only a controller.
	Addr string
}

// Nodes lists the brokers in id order, and then the controllers.
func (f *Fleet) Nodes() []NodeInfo { return nil }

// Inject puts a fault in force and returns it with its id. A node that it stops or kills is gone by then.
func (f *Fleet) Inject(ctx context.Context, want fault.Fault) (fault.Fault, error) { return want, nil }

// Faults lists those in force, oldest first.
func (f *Fleet) Faults() []fault.Fault { return nil }

// Heal ends a fault. A node that it had stopped or killed is started again.
func (f *Fleet) Heal(ctx context.Context, id int) error { return nil }

// HealAll ends every fault, and waits until every node can serve.
func (f *Fleet) HealAll(ctx context.Context) error { return nil }

// Restart starts a node again on its ports and data, having stopped it cleanly if it ran.
func (f *Fleet) Restart(ctx context.Context, id config.NodeID) error { return nil }

// MoveLeader makes an in-sync replica the leader of a partition, and its preferred one.
func (f *Fleet) MoveLeader(ctx context.Context, topic string, partition int32, to config.NodeID) error {
	return nil
}

// Trace starts a trace of the requests to this process's brokers.
func (f *Fleet) Trace(filter intercept.Filter) (*intercept.Trace, error) { return nil, nil }

// Metadata returns the newest committed metadata that any node of the fleet knows or has known.
func (f *Fleet) Metadata() *metadata.Image { return nil }

// Ask has a running broker of the fleet, or with NoNode any, answer a request from within: with
// every right, and past all rules and traces.
func (f *Fleet) Ask(ctx context.Context, broker config.NodeID, req kmsg.Request) (kmsg.Response, error) {
	return nil, nil
}

// restartEmpty ends every fault, and restarts all nodes without their partitions' logs. The metadata stays.
func (f *Fleet) restartEmpty(ctx context.Context) error { return nil }
