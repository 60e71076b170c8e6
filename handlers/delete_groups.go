package handlers

import (
	"context"
	"slices"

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
	rights := b.rightsOf(c)
	answer := func(id string, err error) {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{
			Group: id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		err := authorizeGroup(rights, kmsg.ACLOperationDelete, id)
		if err != nil {
			answer(id, err)
		}
		return err != nil
	})
	for i, err := range b.Groups.Delete(ctx, ids) {
		answer(ids[i], err)
	}
	return protocol.Reply{Body: resp}
}
