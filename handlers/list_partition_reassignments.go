package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// listPartitionReassignments serves ListPartitionReassignments 0. The controller answers, so that
// no broker that lags calls a move finished before it has heard of it.
func (b *Broker) listPartitionReassignments(ctx context.Context, c *protocol.Call, req *kmsg.ListPartitionReassignmentsRequest) protocol.Reply {
	return b.forwardIfMay(ctx, c, kmsg.ACLOperationDescribe, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := &kmsg.ListPartitionReassignmentsResponse{ErrorCode: code, ErrorMessage: message}
		for _, t := range req.Topics {
			echo := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				echo.Partitions = append(echo.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index})
			}
			resp.Topics = append(resp.Topics, echo)
		}
		return resp
	})
}
