package broker

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/internal/observe/relay"
)

// Inspect returns what the node shows of itself.
func (n *Node) Inspect() *query.Node { return n.inspected }

// buildInspected builds what Inspect returns. It is the last step of a start.
func (n *Node) buildInspected() {
	n.inspected = &query.Node{Config: n.opts.Config, Image: n.store.Image, Quorum: n.quorum, Disk: n.disk}
	if cluster := n.opts.Cluster; cluster != nil {
		n.inspected.Faults = cluster.Faults
	}
	if r := n.roles; r != nil {
		n.inspected.Replicas, n.inspected.Groups, n.inspected.Txns, n.inspected.Ask = r.Manager, r.groups, r.txns, n.askForConsole
		n.inspected.Traffic, n.inspected.Telemetry, n.inspected.Run = n.meter, n.telemetry, n.member.Run
	}
	close(n.assembled)
}

// problems tells kserve health what the console knows.
func (n *Node) problems(ctx context.Context) []byte {
	if n.opts.Cluster == nil {
		return nil
	}
	encoded, _ := json.Marshal(n.opts.Cluster.ProblemsForHealth(ctx)) // Strings always encode.
	return encoded
}

func (n *Node) askForConsole(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if n.opts.CheckConsole != nil {
		if err := n.opts.CheckConsole(n.store.Image(), req); err != nil {
			return nil, err
		}
	}
	return n.Ask(ctx, req)
}

// answer answers another node's query, which may come while this one is still being put together.
func (n *Node) answer(ctx context.Context, request []byte) ([]byte, error) {
	select {
	case <-n.assembled:
		return query.Serve(ctx, n.inspected, slices.Concat(inspect.Queries(), browse.Queries(), relay.Queries()), request)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
