package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/observe/trace"
)

// NodeInfo says what a node of the fleet is. It stays the same across restarts.
type NodeInfo struct {
	ID ids.Node
	// Addr is its first listener as bound, or empty if it is only a controller.
	Addr string
}

// Nodes lists the brokers in id order, and then the controllers.
func (f *Fleet) Nodes() []NodeInfo {
	nodes := make([]NodeInfo, len(f.nodes))
	for i, n := range f.nodes {
		nodes[i].ID = n.config.ID
		if n.config.IsBroker {
			nodes[i].Addr = n.bound[0]
		}
	}
	return nodes
}

// Node returns the first node, which must be running. The simulator, whose fleets have one node, looks into it.
func (f *Fleet) Node() *broker.Node { return f.nodes[0].run.Load().Node }

// Bound lists the addresses of all the nodes' listeners. They stay the same across restarts.
func (f *Fleet) Bound() (addrs []string) {
	for _, n := range f.nodes {
		addrs = append(addrs, n.bound...)
	}
	return addrs
}

// findNode returns the node with the id, or an error that lists the ids.
func (f *Fleet) findNode(id ids.Node) (*node, error) {
	var nodeIDs []ids.Node
	for _, n := range f.nodes {
		if n.config.ID == id {
			return n, nil
		}
		nodeIDs = append(nodeIDs, n.config.ID)
	}
	return nil, apierr.Errorf(apierr.ErrNotFound, "there is no node %d in this process, which runs %v", id, nodeIDs)
}

// findBroker is findNode, but refuses a node that is only a controller.
func (f *Fleet) findBroker(id ids.Node) (*node, error) {
	n, err := f.findNode(id)
	if err == nil && !n.config.IsBroker {
		return nil, apierr.Errorf(apierr.ErrInvalid, "node %d is only a controller, with neither clients nor replicas: name a broker", id)
	}
	return n, err
}

// exclusively runs do while no fault is injected or healed, no node stops or starts and no leader
// is moved, except by do. It must not be nested.
func (f *Fleet) exclusively(ctx context.Context, do func() error) error {
	select {
	case f.control <- struct{}{}:
		defer func() { <-f.control }()
	case <-f.life.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := f.Err(); err != nil {
		return apierr.Errorf(apierr.ErrConflict, "%v", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

// checkStarted refuses a change to the nodes until the fleet has first been ready.
func (f *Fleet) checkStarted() error {
	if !isClosed(f.ready) {
		return apierr.Errorf(apierr.ErrConflict, "the cluster is still starting: wait until it is ready")
	}
	return nil
}

// Trace starts a trace of the requests to this process's brokers.
func (f *Fleet) Trace(filter trace.Filter) (*trace.Trace, error) {
	return f.tracer.Start(filter)
}

// Metadata returns the newest committed metadata that any node of the fleet knows or has known.
func (f *Fleet) Metadata() *metadata.Image {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.nodes {
		if r := n.run.Load(); r != nil {
			if image := r.Metadata(); image.Index > f.newest.Index {
				f.newest = image
			}
		}
	}
	return f.newest
}

// Ask has a running broker of the fleet, or with NoNode any, answer a request in-process. The request
// has every right, and no rule or trace sees it. A request of version 0 is given the newest.
func (f *Fleet) Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	n, err := f.brokerToAsk(broker)
	if err != nil {
		return nil, err
	}
	r, err := f.running(n)
	if err != nil {
		return nil, apierr.Errorf(apierr.ErrConflict, "broker %d cannot answer: %v", n.config.ID, err)
	}
	ctx, cancel := f.whileAlive(ctx)
	defer cancel()
	resp, err := r.Ask(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("broker %d: %w", n.config.ID, err)
	}
	return resp, nil
}

// brokerToAsk finds a broker. For NoNode it prefers one that reaches the quorum.
func (f *Fleet) brokerToAsk(id ids.Node) (*node, error) {
	if id != ids.NoNode {
		return f.findBroker(id)
	}
	for _, fit := range []func(*node) bool{f.reachesQuorum, f.awake} {
		if i := slices.IndexFunc(f.nodes, func(n *node) bool { return n.config.IsBroker && fit(n) }); i >= 0 {
			return f.nodes[i], nil
		}
	}
	return nil, apierr.Errorf(apierr.ErrConflict, "no broker of this process is running")
}

// whileAlive returns a context that also ends with the fleet's life.
func (f *Fleet) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(f.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
