package broker

import (
	"bytes"
	"context"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/coordinator/txn"
)

// quorumView is the quorum as the coordinators use it.
type quorumView struct {
	*quorum.Node
	store *metadata.Store
}

func (q quorumView) Latest(ctx context.Context) (*metadata.Image, error) {
	if err := q.CatchUp(ctx); err != nil {
		return nil, err
	}
	return q.store.Image(), nil
}

// routeQuery hands another node's query to the transaction coordinator, if it is for that.
func (n *Node) routeQuery(ctx context.Context, request []byte) ([]byte, error) {
	query, found := bytes.CutPrefix(request, []byte(txn.QueryPrefix))
	if !found || !n.opts.Config.IsBroker {
		return n.answer(ctx, request)
	}
	select {
	case <-n.assembled:
		return n.roles.txns.Answer(ctx, query)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
