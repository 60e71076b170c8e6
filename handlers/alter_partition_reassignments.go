package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// alterPartitionReassignments serves AlterPartitionReassignments 0-1. It answers once the moves
// have begun.
//
//	1: the client may forbid a change of the replication factor
func (b *Broker) alterPartitionReassignments(
	ctx context.Context, c *protocol.Call, req *kmsg.AlterPartitionAssignmentsRequest,
) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationAlter, req, req.TimeoutMillis)
}
