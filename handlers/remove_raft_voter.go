package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// removeRaftVoter serves RemoveRaftVoter 0.
func (b *Broker) removeRaftVoter(ctx context.Context, c *protocol.Call, req *kmsg.RemoveRaftVoterRequest) protocol.Reply {
	return b.changeVoters(ctx, c, req, req.ClusterID, defaultTimeoutMillis)
}
