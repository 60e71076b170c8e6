package admin

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// TopicSpec is a topic to be created.
type TopicSpec struct {
	Name string
	// Partitions and ReplicationFactor are -1 to take the cluster's default, and where there is an Assignment.
	Partitions        int32
	ReplicationFactor int16
	Configs           map[string]string
	// Assignment, if set, lists the replicas of each partition.
	Assignment [][]int32
}

// CreateTopicsRequest creates topics.
func CreateTopicsRequest(topics ...TopicSpec) *kmsg.CreateTopicsRequest {
	req := kmsg.NewPtrCreateTopicsRequest()
	for _, spec := range topics {
		t := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: spec.Partitions, ReplicationFactor: spec.ReplicationFactor}
		for i, replicas := range spec.Assignment {
			assigned := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas}
			t.ReplicaAssignment = append(t.ReplicaAssignment, assigned)
		}
		for _, name := range slices.Sorted(maps.Keys(spec.Configs)) {
			t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(spec.Configs[name])})
		}
		req.Topics = append(req.Topics, t)
	}
	return req
}

// CreatePartitionsRequest raises the partition counts of topics.
func CreatePartitionsRequest(topics ...kmsg.CreatePartitionsRequestTopic) *kmsg.CreatePartitionsRequest {
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = topics
	return req
}

// DeleteTopicsRequest deletes topics by name.
func DeleteTopicsRequest(names ...string) *kmsg.DeleteTopicsRequest {
	req := kmsg.NewPtrDeleteTopicsRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

// ConfigChange gives some settings of a topic, broker or group a value, and returns others to their default.
type ConfigChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Delete []string          `json:"delete,omitempty"`
}

// Request makes the change to one resource, all or none of it.
func (c ConfigChange) Request(kind kmsg.ConfigResourceType, resource string) *kmsg.IncrementalAlterConfigsRequest {
	var configs []kmsg.IncrementalAlterConfigsRequestResourceConfig
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		configs = append(configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: new(c.Set[name])})
	}
	for _, name := range c.Delete {
		configs = append(configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	return &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: resource, Configs: configs}},
	}
}

// Write is a batch for a partition. A leader in this process changes the batch in place.
type Write struct {
	Partition Partition
	Batch     record.Batch
}

// ProduceRequest writes batches to partitions that have one leader. The caller sets its timeout.
func ProduceRequest(acks int16, writes ...Write) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Acks: acks}
	for _, w := range writes {
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{
			Topic: w.Partition.Topic, TopicID: w.Partition.TopicID,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: w.Partition.Partition, Records: w.Batch}},
		})
	}
	return req
}
