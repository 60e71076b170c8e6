package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// deleteShareGroupOffsets serves DeleteShareGroupOffsets 0. A topic that is named twice is answered once.
func (b *Broker) deleteShareGroupOffsets(ctx context.Context, c *protocol.Call, req *kmsg.DeleteShareGroupOffsetsRequest) protocol.Reply {
	c.Release()
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	refuse := func(err error) protocol.Reply {
		return protocol.Reply{Body: &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}}
	}
	if err := cmp.Or(b.checkShareProtocol(image), authorizeGroup(rights, kmsg.ACLOperationDelete, req.GroupID)); err != nil {
		return refuse(err)
	}

	resp := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	answer := func(name string, id metadata.UUID, err error) {
		resp.Topics = append(resp.Topics, kmsg.DeleteShareGroupOffsetsResponseTopic{
			Topic: name, TopicID: id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	var ids []metadata.UUID
	for _, asked := range distinctBy(req.Topics, func(t kmsg.DeleteShareGroupOffsetsRequestTopic) string { return t.Topic }) {
		t := image.TopicNamed(asked.Topic)
		err := cmp.Or(authorizeTopic(rights, kmsg.ACLOperationRead, asked.Topic), errorUnless(t != nil, kerr.UnknownTopicOrPartition))
		if err != nil {
			answer(asked.Topic, metadata.UUID{}, err)
			continue
		}
		ids = append(ids, t.ID)
	}
	errs, err := b.Groups.DeleteShareOffsets(ctx, req.GroupID, ids)
	if err != nil {
		return refuse(err)
	}
	for i, id := range ids {
		name := image.Topic(id).Name
		if errcode.Of(errs[i]) == kerr.UnknownTopicOrPartition.Code {
			id = metadata.UUID{}
		}
		answer(name, id, errs[i])
	}
	return protocol.Reply{Body: resp}
}
