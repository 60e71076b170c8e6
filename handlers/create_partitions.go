package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// createPartitions serves CreatePartitions 0-3.
//
//	3: THROTTLING_QUOTA_EXCEEDED (KIP-599)
func (b *Broker) createPartitions(ctx context.Context, c *protocol.Call, req *kmsg.CreatePartitionsRequest) protocol.Reply {
	var refused []kmsg.CreatePartitionsResponseTopic
	rights, named := b.rightsOf(c), countByKey(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) bool {
		err := cmp.Or(checkNamedOnce(named[t.Topic]), authorizeTopic(rights, kmsg.ACLOperationAlter, t.Topic))
		if err != nil {
			refused = append(refused, kmsg.CreatePartitionsResponseTopic{
				Topic: t.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			})
		}
		return err != nil
	})
	resp := kmsg.NewPtrCreatePartitionsResponse()
	if len(req.Topics) > 0 {
		resp = b.forward(ctx, c, req, req.TimeoutMillis).Body.(*kmsg.CreatePartitionsResponse)
	}
	resp.Topics = append(resp.Topics, distinctBy(refused, func(t kmsg.CreatePartitionsResponseTopic) string { return t.Topic })...)
	return withControllersThrottle(resp)
}
