package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// listPartitionReassignments serves ListPartitionReassignments 0. The controller answers, so that
// no broker that lags calls a move finished before it has heard of it.
func (b *Broker) listPartitionReassignments(ctx context.Context, c *protocol.Call, req *kmsg.ListPartitionReassignmentsRequest) protocol.Reply {
	return b.forwardIfMay(ctx, c, kmsg.ACLOperationDescribe, req, req.TimeoutMillis)
}
