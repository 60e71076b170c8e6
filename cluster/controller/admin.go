package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

func (r *forwarded) decide(d *decision) (wire.Struct, error) {
	req := kmsg.RequestForKey(r.key)
	if req == nil {
		return nil, kerr.UnsupportedVersion
	}
	req.SetVersion(r.version)
	if req.ReadFrom(r.body) != nil {
		return nil, kerr.InvalidRequest
	}
	var (
		resp kmsg.Response
		err  error
	)
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		resp = d.createTopics(req)
	case *kmsg.CreatePartitionsRequest:
		resp = d.createPartitions(req)
	case *kmsg.DeleteTopicsRequest:
		resp = d.deleteTopics(req)
	case *kmsg.AlterPartitionAssignmentsRequest:
		resp = d.alterReassignments(req)
	case *kmsg.ListPartitionReassignmentsRequest:
		resp = d.listReassignments(req)
	case *kmsg.ElectLeadersRequest:
		resp, err = d.electLeaders(req)
	case *kmsg.IncrementalAlterConfigsRequest:
		resp = d.alterConfigs(req)
	case *kmsg.UnregisterBrokerRequest:
		err := d.unregister(ids.Node(req.BrokerID))
		resp = &kmsg.UnregisterBrokerResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	case *kmsg.DescribeQuorumRequest:
		resp = d.describeQuorum(req)
	case *kmsg.CreateACLsRequest:
		resp = d.createACLs(req)
	case *kmsg.DeleteACLsRequest:
		resp = d.deleteACLs(req)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		resp = d.alterCredentials(req)
	case *kmsg.AlterClientQuotasRequest:
		resp = d.alterQuotas(req)
	case *kmsg.AlterConfigsRequest:
		resp = d.replaceConfigs(req)
	case *kmsg.UpdateFeaturesRequest:
		resp = d.updateFeatures(req)
	default:
		err = kerr.UnsupportedVersion
	}
	if err != nil {
		return nil, err
	}
	resp.SetVersion(r.version)
	return &forwarded{r.key, r.version, resp.AppendTo(nil)}, nil
}

// rehearsal returns a decision whose records go nowhere, for a request that only validates.
func (d *decision) rehearsal() *decision {
	return &decision{Draft: d.Edit(), cfg: d.cfg, sessions: d.sessions, now: d.now}
}

var errNoSuchPartition = errcode.New(kerr.UnknownTopicOrPartition, "There is no such partition.")

// partitionNamed returns a partition by its topic's name, or nil.
func (d *decision) partitionNamed(topic string, index int32) *metadata.Partition {
	if t := d.TopicNamed(topic); t != nil {
		return t.Partition(index)
	}
	return nil
}

// indexesOf lists those of a topic's partitions that meet a condition.
func indexesOf(t *metadata.Topic, condition func(*metadata.Partition) bool) (indexes []int32) {
	for p := range t.Partitions() {
		if condition(p) {
			indexes = append(indexes, p.ID.Index)
		}
	}
	return indexes
}

// distinct returns the first item of each key, and which keys came more than once. Kafka answers
// a repeated key once, with an error.
func distinct[T any, K comparable](items []T, key func(T) K) (firsts []T, repeated map[K]bool) {
	repeated = make(map[K]bool, len(items))
	for _, item := range items {
		k := key(item)
		_, repeated[k] = repeated[k]
		if !repeated[k] {
			firsts = append(firsts, item)
		}
	}
	return firsts, repeated
}
