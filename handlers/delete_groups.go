package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// deleteGroups serves DeleteGroups 0-3. It deletes empty groups of either protocol, with their offsets.
//
//	3: error messages
func (b *Broker) deleteGroups(ctx context.Context, c *protocol.Call, req *kmsg.DeleteGroupsRequest) protocol.Reply {
	c.Release()
	resp, ids := kmsg.NewPtrDeleteGroupsResponse(), distinct(req.Groups)
	for i, err := range b.Groups.Delete(ctx, ids) {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: ids[i], ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return protocol.Reply{Body: resp}
}
