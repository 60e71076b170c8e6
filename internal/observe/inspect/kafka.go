package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/protocol"
)

// message is a request or a response in Kafka's encoding.
type message struct {
	Key, Version int16
	Body         []byte
}

var kafkaQuery = query[message, message]{name: "kafka", answer: func(ctx context.Context, n *Node, m message) (message, error) {
	req := kmsg.RequestForKey(m.Key)
	if req == nil {
		return m, fmt.Errorf("API key %d is unknown", m.Key)
	}
	req.SetVersion(m.Version)
	if err := req.ReadFrom(m.Body); err != nil {
		return m, err
	}
	resp, err := n.Ask(ctx, req)
	if err == nil && resp == nil {
		err = errors.New("the request has no response")
	}
	if err == nil {
		m.Body = resp.AppendTo(nil)
	}
	return m, err
}}

// Ask has a broker answer a request with every right, past all fault rules and traces. With NoNode,
// any active broker that can be reached does. A request of version 0 is given the newest.
func (c *Cluster) Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	if broker != ids.NoNode {
		return c.askBroker(ctx, broker, req)
	}
	image, candidates := c.Metadata(), c.Local()
	for _, b := range image.Brokers() {
		candidates = append(candidates, b.ID)
	}
	for _, id := range candidates {
		if image.Broker(id).IsActive() {
			if resp, err := c.askBroker(ctx, id, req); !errors.Is(err, quorum.ErrUnreachable) {
				return resp, err
			}
		}
	}
	return nil, fmt.Errorf("no broker is active: %w", quorum.ErrUnreachable)
}

func (c *Cluster) askBroker(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	if n := c.Awake(broker); n != nil && n.Config.IsBroker {
		return n.Ask(ctx, req)
	}
	if req.GetVersion() == 0 {
		req.SetVersion(protocol.APIs()[kmsg.Key(req.Key())].MaxVersion)
	}
	m, err := kafkaQuery.ask(ctx, c, broker, message{req.Key(), req.GetVersion(), req.AppendTo(nil)})
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	resp.SetVersion(m.Version)
	return resp, resp.ReadFrom(m.Body)
}
