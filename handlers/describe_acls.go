package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// describeACLs serves DescribeAcls 1-3, from this broker's image.
//
//	3: the resource type USER
func (b *Broker) describeACLs(_ context.Context, c *protocol.Call, req *kmsg.DescribeACLsRequest) protocol.Reply {
	image := b.Member.Image()
	err := authorizeCluster(b.ACLs.For(image, c), kmsg.ACLOperationDescribe)
	if !b.Config.Security.Authorizer {
		err = errNoAuthorizer
	}
	resp := &kmsg.DescribeACLsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	if err != nil {
		return protocol.Reply{Body: resp}
	}
	filter := metadata.ACLFilter{
		ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
	}
	var last metadata.ACLPattern
	for _, a := range image.ACLs.Sorted() {
		if !filter.Matches(&a) {
			continue
		}
		if a.ACLPattern != last {
			last = a.ACLPattern
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Type,
			})
		}
		r := &resp.Resources[len(resp.Resources)-1]
		r.ACLs = append(r.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	return protocol.Reply{Body: resp}
}
