package handlers

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// rightsOf returns what a caller may do now, for a handler that needs no image of its own.
func (b *Broker) rightsOf(c *protocol.Call) acl.Rights { return b.ACLs.For(b.Member.Image(), c) }

// authorizeTopic returns nil if an operation on a topic is allowed, and else Kafka's error for that. A
// name is refused whether or not there is such a topic, so that the error does not reveal which topics exist.
func authorizeTopic(r acl.Rights, op kmsg.ACLOperation, name string) error {
	return errorUnless(r.May(op, kmsg.ACLResourceTypeTopic, name), kerr.TopicAuthorizationFailed)
}

// authorizeGroup is authorizeTopic for a group.
func authorizeGroup(r acl.Rights, op kmsg.ACLOperation, id string) error {
	return errorUnless(r.May(op, kmsg.ACLResourceTypeGroup, id), kerr.GroupAuthorizationFailed)
}

// authorizeTransaction is authorizeTopic for a transactional id.
func authorizeTransaction(r acl.Rights, op kmsg.ACLOperation, id string) error {
	return errorUnless(r.May(op, kmsg.ACLResourceTypeTransactionalId, id), kerr.TransactionalIDAuthorizationFailed)
}

// authorizeTopicID is authorizeTopic for a topic that a request names by its id.
func authorizeTopicID(r acl.Rights, op kmsg.ACLOperation, image *metadata.Image, id metadata.UUID) error {
	if r.Unbound() {
		return nil
	}
	t := image.Topic(id)
	if t == nil {
		return kerr.UnknownTopicID
	}
	return authorizeTopic(r, op, t.Name)
}

// authorizeOffsetsTopic checks the topic of a group's offsets, which a request names in one way or the other.
func authorizeOffsetsTopic(r acl.Rights, op kmsg.ACLOperation, image *metadata.Image, byID bool, name string, id metadata.UUID) error {
	if byID {
		return authorizeTopicID(r, op, image, id)
	}
	return authorizeTopic(r, op, name)
}

// authorizeTxnOffsets checks that the caller may commit a group's offsets in a transaction.
func authorizeTxnOffsets(r acl.Rights, transactionalID, groupID string) error {
	if err := authorizeTransaction(r, kmsg.ACLOperationWrite, transactionalID); err != nil {
		return err
	}
	return authorizeGroup(r, kmsg.ACLOperationRead, groupID)
}

func errorUnless(allowed bool, denied *kerr.Error) error {
	if allowed {
		return nil
	}
	return denied
}

// seesTopic reports whether a listing may show a topic.
func seesTopic(r acl.Rights, topic string) bool {
	return r.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
}

// operationsOnCluster returns the authorized operations that Metadata and DescribeCluster report. A caller who may not
// describe the cluster is told of none.
func operationsOnCluster(r acl.Rights) int32 {
	if !r.SeesCluster(kmsg.ACLOperationDescribe) {
		return 0
	}
	return r.Operations(kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// authorizeCluster returns nil if an operation on the cluster is allowed, and else says what is needed.
func authorizeCluster(r acl.Rights, op kmsg.ACLOperation) error {
	if r.MayCluster(op) {
		return nil
	}
	return errcode.New(kerr.ClusterAuthorizationFailed, "This needs the operation %s on the cluster.", op)
}

// forPermitted has serve answer those of a request's items that pass a check, and returns an
// outcome for every item, in order.
func forPermitted[Item, Value any](items []Item, check func(Item) error, serve func([]Item) []group.Outcome[Value]) []group.Outcome[Value] {
	outcomes, permitted := make([]group.Outcome[Value], len(items)), make([]Item, 0, len(items))
	for i, item := range items {
		outcomes[i].Err = check(item)
		if outcomes[i].Err == nil {
			permitted = append(permitted, item)
		}
	}
	served := serve(permitted)
	for i := range outcomes {
		if outcomes[i].Err == nil {
			outcomes[i], served = served[0], served[1:]
		}
	}
	return outcomes
}
