package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// initProducerID serves InitProducerId 0-5. An idempotent producer gets a new id with epoch 0 from
// any broker, whatever it had before.
//
//	3: the producer's current id and epoch, both or neither
func (b *Broker) initProducerID(ctx context.Context, c *protocol.Call, req *kmsg.InitProducerIDRequest) protocol.Reply {
	resp := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		resp.ErrorCode = kerr.NotCoordinator.Code
	default:
		c.Release()
		ctx, cancel := context.WithTimeout(ctx, leastControllerWait)
		defer cancel()
		if id, err := b.Member.NextProducerID(ctx); err != nil {
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // every client retries on this
		} else {
			resp.ProducerID, resp.ProducerEpoch = id, 0
		}
	}
	return protocol.Reply{Body: resp}
}
