package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/wire"
)

// longestRetryPause is the longest that a client waits before it repeats a request.
const longestRetryPause = 200 * time.Millisecond

// Caller takes a request to whichever node leads the quorum.
type Caller interface {
	Call(ctx context.Context, request []byte) ([]byte, error)
}

// Client sends a broker's requests to the active controller. Its methods retry across controller elections until
// their context ends, so a request may be carried out more than once.
type Client struct {
	quorum Caller
}

// NewClient returns a client that calls through the quorum's links.
func NewClient(quorum Caller) *Client { return &Client{quorum} }

// Register returns once the broker's registration is committed.
func (c *Client) Register(ctx context.Context, r Registration) error {
	_, err := c.call(ctx, &r, nil)
	return err
}

// Heartbeat renews a session.
func (c *Client) Heartbeat(ctx context.Context, h Heartbeat) error {
	_, err := c.call(ctx, &h, nil)
	return err
}

// EncodeHeartbeat returns the request for a heartbeat that is sent in another way than through a client.
func EncodeHeartbeat(h Heartbeat) []byte { return encode(&h) }

func encode(req request) []byte { return wire.Append([]byte{byte(req.kind())}, req) }

// AlterPartition proposes new ISRs, and returns nil or an error for each. Only the metadata log says what the ISR is,
// because a retry can be refused after the first attempt has succeeded.
func (c *Client) AlterPartition(ctx context.Context, r ISRChanges) ([]error, error) {
	var results codes
	if _, err := c.call(ctx, &r, &results); err != nil {
		return nil, err
	}
	if len(results) != len(r.Changes) {
		return nil, fmt.Errorf("the controller answered %d of %d ISR changes", len(results), len(r.Changes))
	}
	refusals := make([]error, len(results))
	for i, code := range results {
		refusals[i] = kerr.ErrorForCode(code)
	}
	return refusals, nil
}

// ReportFailures reports failed replicas. It returns a metadata index from which on they are no longer trusted.
func (c *Client) ReportFailures(ctx context.Context, r Failures) (uint64, error) {
	return c.call(ctx, &r, nil)
}

// ChangeTier returns once the change is committed. A retry can be refused after the first attempt has succeeded.
func (c *Client) ChangeTier(ctx context.Context, r TierChange) error {
	_, err := c.call(ctx, &r, nil)
	return err
}

// AllocateProducerIDs returns count unused producer ids, starting at first.
func (c *Client) AllocateProducerIDs(ctx context.Context) (first, count int64, err error) {
	var block producerIDs
	_, err = c.call(ctx, &producerIDs{}, &block)
	return block.first, block.count, err
}

// Forward sends an admin request to the controller. It returns the response, and a metadata index at which the
// request's changes are committed.
func (c *Client) Forward(ctx context.Context, req kmsg.Request) (kmsg.Response, uint64, error) {
	request := &forwarded{key: req.Key(), version: req.GetVersion(), body: req.AppendTo(nil)}
	if ofClient, ok := req.(ClientRequest); ok {
		request.requester = ofClient.Requester()
	}
	var reply forwarded
	index, err := c.call(ctx, request, &reply)
	if err != nil {
		return nil, 0, err
	}
	resp := req.ResponseKind()
	return resp, index, resp.ReadFrom(reply.body)
}

func (c *Client) call(ctx context.Context, req request, body wire.Struct) (uint64, error) {
	payload := encode(req)
	retry := backoff.New(2*time.Millisecond, longestRetryPause)
	for {
		raw, err := c.quorum.Call(ctx, payload)
		if err != nil {
			if !retry.Sleep(ctx) {
				return 0, fmt.Errorf("no controller answered: %w", ctx.Err())
			}
			continue
		}
		var a answer
		if err := wire.Decode(raw, &a); err != nil {
			return 0, err
		}
		if err := kerr.ErrorForCode(a.code); err != nil || body == nil {
			return a.index, err
		}
		return a.index, wire.Decode(a.body, body)
	}
}
