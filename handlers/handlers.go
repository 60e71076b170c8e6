// Package handlers answers Kafka's APIs, one file for each. A handler checks the request, calls the
// component that owns the matter, and shapes the reply. It holds no state, and reads one metadata
// image for its whole request.
//
// It is part of the broker's insides and may change in any release.
package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/advertise"
	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
	"github.com/kserve-broker/kserve/security/quota"
)

// Broker is the components that the handlers call.
type Broker struct {
	APIs      protocol.Table
	Config    *config.Node
	ClusterID string
	Member    *membership.Member
	Replicas  *replica.Manager
	Groups    *group.Coordinator
	Txns      *txn.Coordinator
	ACLs      *acl.Authorizer
	Quotas    *quota.Meter
	Addresses *advertise.Resolver
	// DiskTrouble says why the disk takes no writes, or returns "".
	DiskTrouble func() string
	// Problems, if set, returns the value of [protocol.ProblemsTag]. It may wait a second for other nodes.
	Problems func(context.Context) []byte
}

// Routes returns every API that the broker serves. It changes nothing in b, so it may be called while b serves.
func Routes(b *Broker) *protocol.Mux {
	mux := protocol.NewMux(b.APIs)
	protocol.RouteLogin(mux)
	b.routeMetered(mux)
	protocol.Route(mux, b.listOffsets)
	protocol.Route(mux, b.metadata)
	protocol.Route(mux, b.apiVersions(mux))
	protocol.Route(mux, b.createTopics)
	protocol.Route(mux, b.deleteTopics)
	protocol.Route(mux, b.initProducerID)
	protocol.Route(mux, b.offsetForLeaderEpoch)
	protocol.Route(mux, b.describeConfigs)
	protocol.Route(mux, b.describeLogDirs)
	protocol.Route(mux, b.createPartitions)
	protocol.Route(mux, b.describeCluster)
	protocol.Route(mux, b.electLeaders)
	protocol.Route(mux, b.alterPartitionReassignments)
	protocol.Route(mux, b.listPartitionReassignments)
	protocol.Route(mux, b.incrementalAlterConfigs)
	protocol.Route(mux, b.unregisterBroker)
	protocol.Route(mux, b.describeQuorum)
	protocol.Route(mux, b.deleteRecords)
	protocol.Route(mux, b.findCoordinator)
	b.routeGroups(mux)
	b.routeConsumerGroups(mux)
	b.routeTransactions(mux)
	b.routeAdmin(mux)
	b.routeACLs(mux)
	b.routeCredentials(mux)
	return mux
}

// The controller gets at least leastControllerWait to answer, since some clients send a timeout of
// 0, and at most mostControllerWait.
const leastControllerWait, mostControllerWait = 5 * time.Second, 5 * time.Minute

// untimed is the timeout, in milliseconds, of a request that carries none. It ends before the 30
// seconds after which clients give up, so that they learn the reason.
const untimed = 20_000

var errNoController = errcode.New(kerr.RequestTimedOut,
	"No controller answered in time; the request may still take effect. Check that most of the voters are running.")

// forward has the controller answer a request. If it cannot, refuse builds the reply.
func (b *Broker) forward(ctx context.Context, c *protocol.Call, req kmsg.Request, timeoutMillis int32, refuse func(code int16, message *string) kmsg.Response) protocol.Reply {
	req = encoded{req, req.AppendTo(nil)}
	c.Release()
	ctx, cancel := context.WithTimeout(ctx, min(max(millis(timeoutMillis), leastControllerWait), mostControllerWait))
	defer cancel()
	resp, err := b.Member.Forward(ctx, req)
	if err != nil {
		if ctx.Err() != nil {
			err = errNoController
		}
		resp = refuse(errcode.Of(err), errcode.Message(err))
	}
	return protocol.Reply{Body: resp}
}

// encoded is a request that can be sent on after its frame is released, which its byte fields and unknown
// tags point into.
type encoded struct {
	kmsg.Request
	body []byte
}

func (e encoded) AppendTo(dst []byte) []byte { return append(dst, e.body...) }

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// namedPartition is a partition as a request names it.
type namedPartition struct {
	topic string
	index int32
}

// replica returns this broker's replica of a partition of a topic, which is nil if unknown.
func (b *Broker) replica(t *metadata.Topic, index int32) (*replica.Partition, error) {
	if t == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	p, err := b.Replicas.Partition(metadata.PartitionID{Topic: t.ID, Index: index})
	if errcode.Of(err) == kerr.UnknownTopicID.Code {
		err = kerr.UnknownTopicOrPartition // deleted just now; clients that sent a name know only this code
	}
	return p, err
}
