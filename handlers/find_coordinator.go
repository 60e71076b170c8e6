package handlers

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// coordinatorType is one type of key that has a coordinator.
type coordinatorType struct {
	coordinator.Service
	topic string
	// since is the first version of FindCoordinator that has the type.
	since int16
	// check refuses a key that is malformed, or that the caller may not ask about.
	check func(rights acl.Rights, op kmsg.ACLOperation, key string) error
}

// coordinatorTypes lists the types in the order of their numbers in FindCoordinator.
func (b *Broker) coordinatorTypes() []coordinatorType {
	return []coordinatorType{
		{b.Groups, metadata.OffsetsTopic, 0, authorizeGroup},
		{b.Txns, metadata.TransactionsTopic, 1, authorizeTransaction},
		{b.Shares, metadata.ShareStateTopic, 6, b.checkShareKey},
	}
}

// checkShareKey checks the key of a share partition, about which only brokers have reason to ask.
func (b *Broker) checkShareKey(rights acl.Rights, _ kmsg.ACLOperation, key string) error {
	if r := b.Config.Release; r.Before(release.V4_1) {
		return errcode.New(kerr.CoordinatorNotAvailable, "Kafka %v, which this broker acts as, has no share coordinator.", r)
	}
	if err := authorizeCluster(rights, kmsg.ACLOperationClusterAction); err != nil {
		return err
	}
	_, err := share.ParseKey(key)
	return err
}

// findCoordinator serves FindCoordinator 0-6. The first request creates the coordinators' topic,
// and is answered once that is ready.
//
//	1: transactional ids, and error messages
//	4: several keys at once
//	6: share partitions
func (b *Broker) findCoordinator(ctx context.Context, c *protocol.Call, req *kmsg.FindCoordinatorRequest) protocol.Reply {
	c.Release()
	types, number, rights := b.coordinatorTypes(), int(req.CoordinatorType), b.rightsOf(c)
	createTopic := sync.OnceValue(func() error { return types[number].CreateTopic(ctx) })
	locate := func(key string) (*metadata.Broker, error) {
		if number < 0 || number >= len(types) || req.Version < types[number].since {
			return nil, errcode.New(kerr.InvalidRequest, "Keys of type %d have no coordinator here.", number)
		}
		err := types[number].check(rights, kmsg.ACLOperationDescribe, key)
		if err == nil {
			err = createTopic()
		}
		if err != nil {
			return nil, err
		}
		return types[number].Coordinator(key)
	}
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		broker, err := locate(key)
		if err == nil {
			if a, ok := addressOf(b.Member.Image(), broker, b.Addresses.For(c)); ok {
				return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: a.NodeID, Host: a.Host, Port: a.Port}
			}
			err = errcode.New(kerr.CoordinatorNotAvailable, "Broker %d has no listener named %s.", broker.ID, c.Listener)
		}
		return kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	}

	resp := kmsg.NewPtrFindCoordinatorResponse()
	if req.Version < 4 {
		one := find(req.CoordinatorKey)
		resp.NodeID, resp.Host, resp.Port = one.NodeID, one.Host, one.Port
		resp.ErrorCode, resp.ErrorMessage = one.ErrorCode, one.ErrorMessage
	}
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, find(key))
	}
	return protocol.Reply{Body: resp}
}

// coordinatorOf returns the coordinator that keeps its state in a topic, or nil.
func (b *Broker) coordinatorOf(topic string) coordinator.Service {
	for _, t := range b.coordinatorTypes() {
		if t.topic == topic {
			return t.Service
		}
	}
	return nil
}
