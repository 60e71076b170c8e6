package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// The kinds of endpoint that a client may think it has reached.
const brokerEndpoint, controllerEndpoint = 1, 2

// describeCluster serves DescribeCluster 0-2.
//
//	1: the kind of endpoint (KIP-919)
//	2: fenced brokers, on request
func (b *Broker) describeCluster(_ context.Context, c *protocol.Call, req *kmsg.DescribeClusterRequest) protocol.Reply {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != brokerEndpoint {
		resp.ErrorCode = kerr.UnsupportedEndpointType.Code
		resp.ErrorMessage = new("This is a broker's endpoint: connect to it as a bootstrap server.")
		if req.EndpointType == controllerEndpoint {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		return protocol.Reply{Body: resp}
	}

	image := b.Member.Image()
	resp.ClusterID, resp.ControllerID = b.ClusterID, b.controllerAmong(b.addresses(image, c))
	image.Mark().AnswerTag(&req.UnknownTags, &resp.UnknownTags)
	for _, broker := range image.Brokers() {
		a, ok := addressOf(image, broker, b.Addresses.For(c))
		if ok && (broker.IsActive() || req.IncludeFencedBrokers || a.NodeID == resp.ControllerID) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: a.NodeID, Host: a.Host, Port: a.Port, Rack: a.Rack, IsFenced: !broker.IsActive(),
			})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = operationsOnCluster(b.ACLs.For(image, c))
	}
	return protocol.Reply{Body: resp}
}
