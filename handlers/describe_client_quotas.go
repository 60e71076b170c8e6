package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// describeClientQuotas serves DescribeClientQuotas 0-1, which differ only in their encoding.
func (b *Broker) describeClientQuotas(_ context.Context, c *protocol.Call, req *kmsg.DescribeClientQuotasRequest) protocol.Reply {
	image, err := b.Member.Image(), checkQuotaFilter(req.Components)
	if !b.ACLs.For(image, c).MayCluster(kmsg.ACLOperationDescribeConfigs) {
		err = errcode.New(kerr.ClusterAuthorizationFailed, "Describing quotas needs DescribeConfigs on the cluster.")
	}
	resp := &kmsg.DescribeClientQuotasResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	if err != nil {
		return protocol.Reply{Body: resp}
	}
	resp.ErrorMessage, resp.Entries = new(""), []kmsg.DescribeClientQuotasResponseEntry{} // empty and not null, as in Kafka
	for entity, values := range image.Quotas.All() {
		if quotaFilterMatches(req, entity) {
			resp.Entries = append(resp.Entries, describeQuota(entity, values))
		}
	}
	return protocol.Reply{Body: resp}
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var seen metadata.QuotaEntity
	for _, c := range components {
		part := seen.Part(c.EntityType)
		switch {
		case c.EntityType == "":
			return errcode.New(kerr.InvalidRequest, "The entity type is empty: use user, client-id or ip.")
		case part == nil:
			return errcode.New(kerr.UnsupportedVersion, "There is no entity type %.64q: use user, client-id or ip.", c.EntityType)
		case part.Present:
			return errcode.New(kerr.InvalidRequest, "The filter has the entity type %s more than once.", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return errcode.New(kerr.InvalidRequest, "There is no match type %d.", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return errcode.New(kerr.InvalidRequest, "An exact match needs a name, and the other match types take none.")
		}
		part.Present = true
	}
	if seen.IP.Present && len(components) > 1 {
		return errcode.New(kerr.InvalidRequest, "An ip cannot be combined with a user or a client-id.")
	}
	return nil
}

// quotaFilterMatches applies a valid filter. A strict one leaves out entities with further parts.
func quotaFilterMatches(req *kmsg.DescribeClientQuotasRequest, entity metadata.QuotaEntity) bool {
	for _, c := range req.Components {
		part := entity.Part(c.EntityType)
		switch {
		case !part.Present,
			c.MatchType == kmsg.QuotasMatchTypeExact && (part.Name == "" || part.Name != *c.Match),
			c.MatchType == kmsg.QuotasMatchTypeDefault && part.Name != "":
			return false
		}
		*part = metadata.QuotaName{}
	}
	return !req.Strict || entity == metadata.QuotaEntity{}
}

func describeQuota(entity metadata.QuotaEntity, values metadata.QuotaValues) (out kmsg.DescribeClientQuotasResponseEntry) {
	for _, kind := range metadata.QuotaEntityTypes() {
		if part := entity.Part(kind); part.Name != "" {
			out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: &part.Name})
		} else if part.Present {
			out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind})
		}
	}
	for key, value := range values {
		if value != 0 {
			out.Values = append(out.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: metadata.QuotaKey(key).String(), Value: value})
		}
	}
	return out
}
