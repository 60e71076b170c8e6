package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// streamsDescriptionUpdate serves StreamsGroupTopologyDescriptionUpdate 0, with which a member answers a heartbeat that
// asked for the description of its topology.
func (b *Broker) streamsDescriptionUpdate(
	ctx context.Context, c *protocol.Call, req *kmsg.StreamsGroupTopologyDescriptionUpdateRequest,
) protocol.Reply {
	image := b.Member.Image()
	err := cmp.Or(b.checkStreamsProtocol(image), authorizeGroup(b.ACLs.For(image, c), kmsg.ACLOperationRead, req.Group))
	if err == nil {
		err = b.Groups.UpdateTopologyDescription(ctx, req)
	}
	resp := kmsg.NewPtrStreamsGroupTopologyDescriptionUpdateResponse()
	resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
	return protocol.Reply{Body: resp}
}
