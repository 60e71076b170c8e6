package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// addRaftVoter serves AddRaftVoter 0-1.
//
//	1: the caller may ask for an answer before the change is committed; it is answered after the commit all the same
func (b *Broker) addRaftVoter(ctx context.Context, c *protocol.Call, req *kmsg.AddRaftVoterRequest) protocol.Reply {
	return b.changeVoters(ctx, c, req, req.ClusterID, req.TimeoutMillis)
}

// changeVoters forwards a request to change the voters, unless it is meant for another cluster.
func (b *Broker) changeVoters(
	ctx context.Context, c *protocol.Call, req kmsg.Request, clusterID *string, timeoutMillis int32,
) protocol.Reply {
	if err := authorizeCluster(b.rightsOf(c), kmsg.ACLOperationAlter); err != nil {
		return b.refuse(req, err)
	}
	if clusterID != nil && *clusterID != b.ClusterID {
		return b.refuse(req, errcode.New(kerr.InconsistentClusterID, "The request is for another cluster than this one, %s.", b.ClusterID))
	}
	return b.forward(ctx, c, req, timeoutMillis)
}
