package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// adminHandler decides a request that a broker has forwarded. An error fails the whole request.
type adminHandler func(*decision, kmsg.Request) (kmsg.Response, error)

// adminHandlers returns the handler of each API that the table of APIs marks as forwarded, in the order of their keys.
func adminHandlers() map[kmsg.Key]adminHandler {
	return map[kmsg.Key]adminHandler{
		kmsg.CreateTopics:               handler((*decision).createTopics),
		kmsg.DeleteTopics:               handler((*decision).deleteTopics),
		kmsg.CreateACLs:                 handler((*decision).createACLs),
		kmsg.DeleteACLs:                 handler((*decision).deleteACLs),
		kmsg.AlterConfigs:               handler((*decision).replaceConfigs),
		kmsg.CreatePartitions:           handler((*decision).createPartitions),
		kmsg.ElectLeaders:               fallibleHandler((*decision).electLeaders),
		kmsg.IncrementalAlterConfigs:    handler((*decision).alterConfigs),
		kmsg.AlterPartitionAssignments:  handler((*decision).alterReassignments),
		kmsg.ListPartitionReassignments: handler((*decision).listReassignments),
		kmsg.AlterClientQuotas:          handler((*decision).alterQuotas),
		kmsg.AlterUserSCRAMCredentials:  handler((*decision).alterCredentials),
		kmsg.DescribeQuorum:             handler((*decision).describeQuorum),
		kmsg.UpdateFeatures:             handler((*decision).updateFeatures),
		kmsg.UnregisterBroker:           handler((*decision).unregisterBroker),
		kmsg.AddRaftVoter:               fallibleHandler((*decision).addRaftVoter),
		kmsg.RemoveRaftVoter:            fallibleHandler((*decision).removeRaftVoter),
		kmsg.UnregisterController:       handler((*decision).unregisterController),
	}
}

// handler adapts a method that puts all of its errors in the response.
func handler[Req kmsg.Request, Resp kmsg.Response](decide func(*decision, Req) Resp) adminHandler {
	return func(d *decision, req kmsg.Request) (kmsg.Response, error) { return decide(d, req.(Req)), nil }
}

// fallibleHandler adapts a method that may fail the whole request.
func fallibleHandler[Req kmsg.Request, Resp kmsg.Response](decide func(*decision, Req) (Resp, error)) adminHandler {
	return func(d *decision, req kmsg.Request) (kmsg.Response, error) { return decide(d, req.(Req)) }
}

func (r *forwarded) decide(d *decision) (wire.Struct, error) {
	handle := adminHandlers()[kmsg.Key(r.key)]
	if handle == nil {
		return nil, kerr.UnsupportedVersion
	}
	req := kmsg.RequestForKey(r.key)
	req.SetVersion(r.version)
	if req.ReadFrom(r.body) != nil {
		return nil, kerr.InvalidRequest
	}
	d.requester = r.requester
	resp, err := handle(d, req)
	d.requester = Requester{}
	if err != nil {
		return nil, err
	}
	resp.SetVersion(r.version)
	return &forwarded{key: r.key, version: r.version, body: resp.AppendTo(nil)}, nil
}

func (d *decision) unregisterBroker(req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	err := d.unregister(ids.Node(req.BrokerID))
	return &kmsg.UnregisterBrokerResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
}

// dryRun returns a copy of the decision whose records are discarded, for a request with ValidateOnly.
func (d *decision) dryRun() *decision {
	return &decision{Draft: d.Edit(), cfg: d.cfg, sessions: d.sessions, now: d.now, mutations: d.mutations, requester: d.requester}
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
