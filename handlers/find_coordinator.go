package handlers

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// The kinds of key that have a coordinator.
const groupKey, transactionKey = 0, 1

// locator finds the coordinators of one kind of key.
type locator interface {
	CreateTopic(context.Context) error
	Coordinator(key string) (*metadata.Broker, error)
}

// findCoordinator serves FindCoordinator 0-6. The first request creates the coordinators' topic,
// and is answered once that is ready.
//
//	1: transactional ids, and error messages
//	4: several keys at once
func (b *Broker) findCoordinator(ctx context.Context, c *protocol.Call, req *kmsg.FindCoordinatorRequest) protocol.Reply {
	c.Release()
	var (
		coordinators locator
		check        func(acl.Rights, kmsg.ACLOperation, string) error
	)
	switch req.CoordinatorType {
	case groupKey:
		coordinators, check = b.Groups, authorizeGroup
	case transactionKey:
		coordinators, check = b.Txns, authorizeTransaction
	default:
		check = func(acl.Rights, kmsg.ACLOperation, string) error {
			return errcode.New(kerr.InvalidRequest, "Keys of type %d have no coordinator here.", req.CoordinatorType)
		}
	}
	rights, createTopic := b.rightsOf(c), sync.OnceValue(func() error { return coordinators.CreateTopic(ctx) })
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		err := check(rights, kmsg.ACLOperationDescribe, key)
		if err == nil {
			err = createTopic()
		}
		if err == nil {
			var broker *metadata.Broker
			broker, err = coordinators.Coordinator(key)
			if a, ok := addressOf(b.Member.Image(), broker, b.Addresses.For(c)); ok {
				return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: a.NodeID, Host: a.Host, Port: a.Port}
			} else if err == nil {
				err = errcode.New(kerr.CoordinatorNotAvailable, "Broker %d has no listener named %s.", broker.ID, c.Listener)
			}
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

// locatorOf returns the coordinators that keep their state in a topic, or nil.
func (b *Broker) locatorOf(topic string) locator {
	switch topic {
	case metadata.OffsetsTopic:
		return b.Groups
	case metadata.TransactionsTopic:
		return b.Txns
	}
	return nil
}
