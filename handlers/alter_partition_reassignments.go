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
func (b *Broker) alterPartitionReassignments(ctx context.Context, c *protocol.Call, req *kmsg.AlterPartitionAssignmentsRequest) protocol.Reply {
	return b.forward(ctx, c, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
		resp.ErrorCode, resp.ErrorMessage = code, message
		return resp
	})
}
