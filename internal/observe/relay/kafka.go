package relay

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol"
)

// message is a request or a response in Kafka's encoding.
type message struct {
	Key, Version int16
	Body         []byte
}

var kafkaQuery = query.Query[message, message]{Name: "kafka", Answer: answerKafka}

func answerKafka(ctx context.Context, n *query.Node, m message) (message, error) {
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
}

func (c Cluster) askBroker(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	if n := c.Awake(broker); n != nil && n.Config.IsBroker {
		return n.Ask(ctx, req)
	}
	if req.GetVersion() == 0 {
		req.SetVersion(protocol.APIs()[kmsg.Key(req.Key())].MaxVersion)
	}
	m, err := kafkaQuery.Ask(ctx, c, broker, message{req.Key(), req.GetVersion(), req.AppendTo(nil)})
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	resp.SetVersion(m.Version)
	return resp, resp.ReadFrom(m.Body)
}
