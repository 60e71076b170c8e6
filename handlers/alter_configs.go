package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// alterConfigs serves AlterConfigs 0-2, which differ only in their encoding. What a request gives
// for a resource replaces all that was stored for it.
func (b *Broker) alterConfigs(ctx context.Context, c *protocol.Call, req *kmsg.AlterConfigsRequest) protocol.Reply {
	type resource = kmsg.AlterConfigsRequestResource
	own := b.Member.Image().Overrides(b.Config.ID)
	incremental := func(r resource) alteredResource {
		var stored config.Overrides // For any resource but this broker, the controller works out which settings are removed.
		if b.isSelf(r.ResourceType, r.ResourceName) {
			stored, own = own, nil
		}
		return alteredResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, Configs: config.Replacing(stored, r.Configs)}
	}
	forward := func(permitted []resource) (results []alterResult) {
		req.Resources = permitted
		reply := b.forward(ctx, c, req, defaultTimeoutMillis)
		for _, r := range reply.Body.(*kmsg.AlterConfigsResponse).Resources {
			results = append(results, alterResult(r))
		}
		return results
	}
	refuseLoggers := func(acl.Rights, alteredResource) error {
		return errcode.New(kerr.InvalidRequest, "AlterConfigs cannot change loggers: use IncrementalAlterConfigs.")
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, r := range alterPermitted(b, c, req.Resources, incremental, forward, refuseLoggers) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(r))
	}
	return protocol.Reply{Body: resp}
}
