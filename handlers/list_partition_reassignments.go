package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// listPartitionReassignments serves ListPartitionReassignments 0. The controller answers, because
// a broker that has not heard of a move yet would report it as finished.
func (b *Broker) listPartitionReassignments(
	ctx context.Context, c *protocol.Call, req *kmsg.ListPartitionReassignmentsRequest,
) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationDescribe, req, req.TimeoutMillis)
}
