package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

var errNoAuthorizer = errcode.New(kerr.SecurityDisabled,
	"ACLs are off: start the nodes with authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer.")

// alterACLs forwards a CreateAcls or DeleteAcls request. Without an authorizer it refuses both. Otherwise anybody could
// store an ACL, which would take effect on the day that an authorizer is switched on.
func (b *Broker) alterACLs(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
	if !b.Config.Security.Authorizer {
		return b.refuse(req, errNoAuthorizer)
	}
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationAlter, req, defaultTimeoutMillis)
}
