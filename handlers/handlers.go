// Package handlers answers Kafka's APIs, one file for each. A handler checks the request, calls the
// component that owns the matter, and builds the reply. It holds no state, and reads one metadata
// image for its whole request.
//
// It is part of the broker's insides and may change in any release.
package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/loggers"
	"github.com/kserve-broker/kserve/cluster/advertise"
	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/coordinator/share/leader"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
	"github.com/kserve-broker/kserve/security/quota"
)

// Broker holds the components that the handlers call.
type Broker struct {
	APIs      protocol.Table
	Config    *config.Node
	ClusterID string
	Member    *membership.Member
	Replicas  *replica.Manager
	Groups    *group.Coordinator
	Txns      *txn.Coordinator
	Shares    *share.Coordinator
	ACLs      *acl.Authorizer
	Quotas    *quota.Manager
	Addresses *advertise.Resolver
	Telemetry *telemetry.Receiver
	Loggers   *loggers.Set
	// SharePartitions serves share consumers.
	SharePartitions *leader.Manager
	// DiskTrouble says why the disk takes no writes, or returns "".
	DiskTrouble func() string
	// Problems, if set, returns the value of [protocol.ProblemsTag]. It may wait a second for other nodes.
	Problems func(context.Context) []byte
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// namedPartition is a partition as a request names it.
type namedPartition struct {
	topic string
	index int32
}

// replica returns this broker's replica of a partition. The topic t is nil if it is unknown.
func (b *Broker) replica(t *metadata.Topic, index int32) (*replica.Partition, error) {
	if t == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	p, err := b.Replicas.Partition(metadata.PartitionID{Topic: t.ID, Index: index})
	if errcode.Of(err) == kerr.UnknownTopicID.Code {
		err = kerr.UnknownTopicOrPartition // The topic has just been deleted. Clients that sent a name know only this code.
	}
	return p, err
}
