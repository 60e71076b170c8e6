package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// describeQuorum serves DescribeQuorum 0-2. The quorum's leader answers.
//
//	1: when each member was last heard from, and last caught up
//	2: directory ids, the voters' addresses, and error messages
func (b *Broker) describeQuorum(ctx context.Context, c *protocol.Call, req *kmsg.DescribeQuorumRequest) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationDescribe, req, defaultTimeoutMillis)
}
