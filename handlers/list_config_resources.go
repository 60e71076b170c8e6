package handlers

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// listConfigResources serves ListConfigResources 0-1. Version 0 lists only the subscriptions to clients' metrics.
//
//	1: resources of any type (KIP-1142)
func (b *Broker) listConfigResources(_ context.Context, c *protocol.Call, req *kmsg.ListConfigResourcesRequest) protocol.Reply {
	image := b.Member.Image()
	resp := kmsg.NewPtrListConfigResourcesResponse()
	switch {
	case !b.ACLs.For(image, c).MayCluster(kmsg.ACLOperationDescribeConfigs):
		resp.ErrorCode = kerr.ClusterAuthorizationFailed.Code
	case slices.ContainsFunc(req.ResourceTypes, b.isUnknownResourceType):
		resp.ErrorCode = kerr.UnsupportedVersion.Code
	}
	if resp.ErrorCode != 0 {
		return protocol.Reply{Body: resp}
	}
	if req.Version == 0 {
		req.ResourceTypes = []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}
	}

	list := func(kind kmsg.ConfigResourceType, names []string) {
		if len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind)) {
			for _, name := range names {
				resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{
					Name: name, Type: int8(kind),
				})
			}
		}
	}
	var brokers []string
	for _, a := range b.addresses(image, c) {
		brokers = append(brokers, strconv.Itoa(int(a.NodeID)))
	}
	list(kmsg.ConfigResourceTypeGroupConfig, slices.Collect(image.ConfiguredGroupIDs()))
	list(kmsg.ConfigResourceTypeClientMetrics, slices.Collect(image.Subscriptions.Names()))
	list(kmsg.ConfigResourceTypeBrokerLogger, brokers)
	list(kmsg.ConfigResourceTypeBroker, brokers)
	list(kmsg.ConfigResourceTypeTopic, sortedTopicNames(image))
	return protocol.Reply{Body: resp}
}

func (b *Broker) isUnknownResourceType(kind int8) bool {
	return b.checkResourceRelease(kmsg.ConfigResourceType(kind)) != nil || !slices.Contains([]kmsg.ConfigResourceType{
		kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
		kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
	}, kmsg.ConfigResourceType(kind))
}
