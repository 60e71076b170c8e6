package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/acl"
)

// incrementalAlterConfigs serves IncrementalAlterConfigs 0-1, which differ only in their encoding.
func (b *Broker) incrementalAlterConfigs(ctx context.Context, c *protocol.Call, req *kmsg.IncrementalAlterConfigsRequest) protocol.Reply {
	same := func(r alteredResource) alteredResource { return r }
	forward := func(permitted []alteredResource) []alterResult {
		req.Resources = permitted
		return b.forward(ctx, c, req, defaultTimeoutMillis).Body.(*kmsg.IncrementalAlterConfigsResponse).Resources
	}
	alterLoggers := func(rights acl.Rights, r alteredResource) error { return b.alterLoggers(rights, r, req.ValidateOnly) }
	results := alterPermitted(b, c, req.Resources, same, forward, alterLoggers)
	return protocol.Reply{Body: &kmsg.IncrementalAlterConfigsResponse{Resources: results}}
}
