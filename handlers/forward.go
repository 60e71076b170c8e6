package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// The controller gets at least leastControllerWait to answer, since some clients send a timeout of
// 0, and at most mostControllerWait.
const leastControllerWait, mostControllerWait = 5 * time.Second, 5 * time.Minute

// defaultTimeoutMillis is the timeout, in milliseconds, of a request that carries none. It ends before the 30
// seconds after which clients give up, so that they learn the reason.
const defaultTimeoutMillis = 20_000

var errNoController = errcode.New(kerr.RequestTimedOut,
	"No controller answered in time; the request may still take effect. Check that most of the voters are running.")

// refuse fails a whole request with one error.
func (b *Broker) refuse(req kmsg.Request, err error) protocol.Reply {
	return protocol.Reply{Body: b.APIs.Refuse(req, protocol.ResponseError{Code: errcode.Of(err), Message: deref(errcode.Message(err))})}
}

// forward has the controller answer a request, and refuses the request if that fails. The controller does not check the
// caller's rights, so the handler must have done that. The reply's Body is always the response type of the request.
func (b *Broker) forward(ctx context.Context, c *protocol.Call, req kmsg.Request, timeoutMillis int32) protocol.Reply {
	if key := kmsg.Key(req.Key()); !b.APIs[key].Forwarded {
		panic("handlers: " + key.Name() + " is not marked as forwarded in the table of APIs")
	}
	copied := encodedRequest{Request: req, body: req.AppendTo(nil)}
	if _, limited := b.quotaOf(c, metadata.ControllerMutationRate); limited {
		copied.requester = controller.Requester{Principal: c.Principal, ClientID: c.ClientID}
	}
	c.Release()
	ctx, cancel := context.WithTimeout(ctx, min(max(millis(timeoutMillis), leastControllerWait), mostControllerWait))
	defer cancel()
	resp, err := b.Member.Forward(ctx, copied)
	switch {
	case err == nil:
		return protocol.Reply{Body: resp}
	case ctx.Err() != nil:
		err = errNoController
	}
	return b.refuse(req, err)
}

// forwardIfAuthorized is forward for a request that needs one operation on the cluster.
func (b *Broker) forwardIfAuthorized(
	ctx context.Context, c *protocol.Call, op kmsg.ACLOperation, req kmsg.Request, timeoutMillis int32,
) protocol.Reply {
	if err := authorizeCluster(b.rightsOf(c), op); err != nil {
		return b.refuse(req, err)
	}
	return b.forward(ctx, c, req, timeoutMillis)
}

// encodedRequest is a request with a copy of its encoding. It can be sent on after its frame has been released,
// whereas the byte fields and unknown tags of the decoded request point into that frame.
type encodedRequest struct {
	kmsg.Request
	body []byte
	// requester is set only for a client that has a controller_mutation_rate.
	requester controller.Requester
}

func (e encodedRequest) Requester() controller.Requester { return e.requester }

func (e encodedRequest) AppendTo(dst []byte) []byte { return append(dst, e.body...) }
