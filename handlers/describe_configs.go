package handlers

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxDescribedSettings bounds one answer, which a small request could otherwise make enormous. It
// allows every setting of some 13,000 topics; the resources past it get an error.
const maxDescribedSettings = 500_000

const (
	// settingBytes estimates the memory of one setting in an answer, and documentedSettingBytes that of one with its documentation.
	settingBytes, documentedSettingBytes = 400, 1000
	// These are roughly how many settings a topic or a group has, and how many a broker has.
	topicSettings, brokerSettings = 40, 400
)

// expectedSettings estimates how many settings an answer will describe.
func expectedSettings(resources []kmsg.DescribeConfigsRequestResource) (count int) {
	for _, r := range resources {
		switch {
		case len(r.ConfigNames) > 0:
			count += len(r.ConfigNames)
		case r.ResourceType == kmsg.ConfigResourceTypeBroker:
			count += brokerSettings
		default:
			count += topicSettings
		}
	}
	return count
}

// describeConfigs serves DescribeConfigs 0-4.
//
//	1: each value's source, and its synonyms
//	3: its type and documentation
func (b *Broker) describeConfigs(_ context.Context, c *protocol.Call, req *kmsg.DescribeConfigsRequest) protocol.Reply {
	bytesEach, most := settingBytes, maxDescribedSettings
	if req.IncludeDocumentation {
		bytesEach = documentedSettingBytes
	}
	most = int(b.Config.Limits.Memory.Part(int64(8*bytesEach), int64(most)))
	if !c.ReserveResponse(min(expectedSettings(req.Resources), most) * bytesEach) {
		return protocol.Reply{Close: true}
	}
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	resp := kmsg.NewPtrDescribeConfigsResponse()
	described := 0
	hasUnknownType := slices.ContainsFunc(req.Resources, func(r kmsg.DescribeConfigsRequestResource) bool {
		return b.isUnknownResourceType(int8(r.ResourceType))
	})
	for _, resource := range req.Resources {
		var entries []config.Entry
		err := checkConfigResource(rights, kmsg.ACLOperationDescribeConfigs, resource.ResourceType, resource.ResourceName)
		switch {
		case hasUnknownType:
			err = errcode.New(kerr.InvalidRequest, "The request has a resource of an unknown type.")
		case err != nil:
		case described < most:
			entries, err = b.settingsOf(image, resource)
		default:
			err = errcode.New(kerr.InvalidRequest, "One answer holds at most %d settings: ask for fewer resources at a time.", most)
		}
		out := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: new(deref(errcode.Message(err))), // never null, as in Kafka
		}
		for _, e := range entries {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, e.Name) {
				out.Configs = append(out.Configs, describeSetting(e, resource.ResourceType, req))
			}
		}
		described += len(out.Configs)
		resp.Resources = append(resp.Resources, out)
	}
	return protocol.Reply{Body: resp}
}

// settingsOf describes a resource that [checkConfigResource] has let through.
func (b *Broker) settingsOf(image *metadata.Image, resource kmsg.DescribeConfigsRequestResource) ([]config.Entry, error) {
	name, dynamic := resource.ResourceName, image.Dynamic(b.Config.ID)
	switch resource.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		if err := metadata.CheckTopicName(name); err != nil {
			return nil, err
		}
		t := image.TopicNamed(name)
		if t == nil {
			return nil, kerr.UnknownTopicOrPartition
		}
		return b.Config.DescribeTopic(dynamic, t.Overrides), nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			return b.Config.DescribeClusterDefaults(dynamic.Cluster), nil
		}
		if id, err := strconv.Atoi(name); err != nil || id != int(b.Config.ID) {
			return nil, errcode.New(kerr.InvalidRequest, "This is broker %d: ask broker %q for its own settings.", b.Config.ID, name)
		}
		return b.Config.DescribeBroker(dynamic), nil
	case kmsg.ConfigResourceTypeBrokerLogger:
		return b.describeLoggers(name)
	case kmsg.ConfigResourceTypeClientMetrics:
		if name == "" {
			return nil, errcode.New(kerr.InvalidRequest, "Give a subscription's name. ListConfigResources lists the names.")
		}
		return config.DescribeSubscription(image.Subscriptions.Named(name)), nil
	default:
		if name == "" {
			return nil, errcode.New(kerr.InvalidRequest, "Give a group's id. The defaults for all groups are broker settings.")
		}
		return b.Config.DescribeGroup(dynamic, image.GroupOverrides(name)), nil
	}
}

func describeSetting(
	e config.Entry, of kmsg.ConfigResourceType, req *kmsg.DescribeConfigsRequest,
) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, Source: e.Source, IsSensitive: e.Sensitive, ConfigType: e.Type,
		// Version 0 has only this flag. For a topic it means "not set on the topic".
		IsDefault: e.Source == kmsg.ConfigSourceDefaultConfig ||
			of == kmsg.ConfigResourceTypeTopic && e.Source != kmsg.ConfigSourceDynamicTopicConfig,
	}
	if req.IncludeDocumentation && e.Doc != "" {
		out.Documentation = &e.Doc
	}
	if req.IncludeSynonyms {
		for _, s := range e.Synonyms {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: s.Name, Value: s.Value, Source: s.Source,
			})
		}
	}
	return out
}
