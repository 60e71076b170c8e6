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

// NodeInfo says what a node of the fleet is. It holds across restarts.
type NodeInfo struct {
	ID ids.Node
	// Addr is its first listener as bound, or empty if it is only a controller.
	Addr string
}

// Nodes lists the brokers in id order, and then the controllers.
func (f *Fleet) Nodes() []NodeInfo {
	nodes := make([]NodeInfo, len(f.members))
	for i, m := range f.members {
		nodes[i].ID = m.config.ID
		if m.config.IsBroker {
			nodes[i].Addr = m.bound[0]
		}
	}
	return nodes
}

// Node returns the first node, which must be running. The simulator, whose fleets have one node, looks into it.
func (f *Fleet) Node() *broker.Node { return f.members[0].run.Load().Node }

// Bound lists the addresses of all the nodes' listeners. They hold across restarts.
func (f *Fleet) Bound() (addrs []string) {
	for _, m := range f.members {
		addrs = append(addrs, m.bound...)
	}
	return addrs
}

// member finds a node, or refuses the id.
func (f *Fleet) member(id ids.Node) (*member, error) {
	var nodeIDs []ids.Node
	for _, m := range f.members {
		if m.config.ID == id {
			return m, nil
		}
		nodeIDs = append(nodeIDs, m.config.ID)
	}
	return nil, apierr.Errorf(apierr.ErrNotFound, "there is no node %d in this process, which runs %v", id, nodeIDs)
}

// broker is member for what only a broker can do.
func (f *Fleet) broker(id ids.Node) (*member, error) {
	m, err := f.member(id)
	if err == nil && !m.config.IsBroker {
		return nil, apierr.Errorf(apierr.ErrInvalid, "node %d is only a controller, with neither clients nor replicas: name a broker", id)
	}
	return m, err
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

// checkStarted keeps the nodes as they are until they have first served.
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
	for _, m := range f.members {
		if r := m.run.Load(); r != nil {
			if image := r.Metadata(); image.Index > f.newest.Index {
				f.newest = image
			}
		}
	}
	return f.newest
}

// Ask has a running broker of the fleet, or with NoNode any, answer a request from within: with
// every right, and past all rules and traces. A request of version 0 is given the newest.
func (f *Fleet) Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	m, err := f.answerer(broker)
	if err != nil {
		return nil, err
	}
	r, err := f.running(m)
	if err != nil {
		return nil, apierr.Errorf(apierr.ErrConflict, "broker %d cannot answer: %v", m.config.ID, err)
	}
	ctx, cancel := f.whileAlive(ctx)
	defer cancel()
	resp, err := r.Ask(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("broker %d: %w", m.config.ID, err)
	}
	return resp, nil
}

// answerer finds a broker or, for NoNode, the best placed one.
func (f *Fleet) answerer(id ids.Node) (*member, error) {
	if id != ids.NoNode {
		return f.broker(id)
	}
	for _, fit := range []func(*member) bool{f.reachesQuorum, f.awake} {
		if i := slices.IndexFunc(f.members, func(m *member) bool { return m.config.IsBroker && fit(m) }); i >= 0 {
			return f.members[i], nil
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
