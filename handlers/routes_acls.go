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

func (b *Broker) routeACLs(mux *protocol.Mux) {
	protocol.Route(mux, b.describeACLs)
	protocol.Route(mux, b.createACLs)
	protocol.Route(mux, b.deleteACLs)
}

// alterACLs forwards a change of the ACLs. Without an authorizer anybody could make one, to take
// effect on the day that it is switched on, so nobody may.
func (b *Broker) alterACLs(ctx context.Context, c *protocol.Call, req kmsg.Request, refuse func(code int16, message *string) kmsg.Response) protocol.Reply {
	if !b.Config.Security.Authorizer {
		return protocol.Reply{Body: refuse(errcode.Of(errNoAuthorizer), errcode.Message(errNoAuthorizer))}
	}
	return b.forwardIfMay(ctx, c, kmsg.ACLOperationAlter, req, untimed, refuse)
}
