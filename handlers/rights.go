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

// onTopic returns nil if an operation on a topic is allowed, and else Kafka's error for that. A
// name is refused whether or not there is such a topic, so that the refusal reveals nothing.
func onTopic(r acl.Rights, op kmsg.ACLOperation, name string) error {
	return unless(r.May(op, kmsg.ACLResourceTypeTopic, name), kerr.TopicAuthorizationFailed)
}

// onGroup is onTopic for a group.
func onGroup(r acl.Rights, op kmsg.ACLOperation, id string) error {
	return unless(r.May(op, kmsg.ACLResourceTypeGroup, id), kerr.GroupAuthorizationFailed)
}

// onTransaction is onTopic for a transactional id.
func onTransaction(r acl.Rights, op kmsg.ACLOperation, id string) error {
	return unless(r.May(op, kmsg.ACLResourceTypeTransactionalId, id), kerr.TransactionalIDAuthorizationFailed)
}

// onTopicID is onTopic for a topic that a request names by its id.
func onTopicID(r acl.Rights, op kmsg.ACLOperation, image *metadata.Image, id metadata.UUID) error {
	if r.Unbound() {
		return nil
	}
	t := image.Topic(id)
	if t == nil {
		return kerr.UnknownTopicID
	}
	return onTopic(r, op, t.Name)
}

// onOffsets checks the topic of a group's offsets, which a request names in one way or the other.
func onOffsets(r acl.Rights, op kmsg.ACLOperation, image *metadata.Image, byID bool, name string, id metadata.UUID) error {
	if byID {
		return onTopicID(r, op, image, id)
	}
	return onTopic(r, op, name)
}

// onGroupTransaction checks that the caller may commit a group's offsets in a transaction.
func onGroupTransaction(r acl.Rights, transactionalID, groupID string) error {
	if err := onTransaction(r, kmsg.ACLOperationWrite, transactionalID); err != nil {
		return err
	}
	return onGroup(r, kmsg.ACLOperationRead, groupID)
}

func unless(allowed bool, refusal *kerr.Error) error {
	if allowed {
		return nil
	}
	return refusal
}

// knowsOf reports whether a listing may show a topic.
func knowsOf(r acl.Rights, topic string) bool {
	return r.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
}

// operationsOnCluster is what Metadata and DescribeCluster report: nothing, without Describe.
func operationsOnCluster(r acl.Rights) int32 {
	if !r.SeesCluster(kmsg.ACLOperationDescribe) {
		return 0
	}
	return r.Operations(kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// lacksOnCluster returns nil if an operation on the cluster is allowed, and else says what is needed.
func lacksOnCluster(r acl.Rights, op kmsg.ACLOperation) error {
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
