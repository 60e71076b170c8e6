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
	return b.forwardIfMay(ctx, c, kmsg.ACLOperationAlter, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
		resp.ErrorCode, resp.ErrorMessage = code, message
		for _, t := range req.Topics {
			results := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				results.Partitions = append(results.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
			}
			resp.Topics = append(resp.Topics, results)
		}
		return resp
	})
}
