package raw

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The methods here address partition 0 of a topic, at the last versions that name topics rather
// than their ids. A Kafka error code comes back as its *kerr.Error.

// ProduceRequest carries records, which need not be well formed.
func ProduceRequest(topic string, acks int16, timeout time.Duration, records []byte) *kmsg.ProduceRequest {
	req := kmsg.NewPtrProduceRequest()
	req.Version, req.Acks, req.TimeoutMillis = 12, acks, int32(timeout.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic:      topic,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}
	return req
}

// Produce sends a ProduceRequest and returns the base offset, also beside an error code.
func (c *Conn) Produce(ctx context.Context, req *kmsg.ProduceRequest) (int64, error) {
	resp, err := c.Do(ctx, req)
	if err != nil {
		return 0, err
	}
	topics := resp.(*kmsg.ProduceResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("produced to one partition, but the response holds %+v", topics)
	}
	p := topics[0].Partitions[0]
	return p.BaseOffset, kerr.ErrorForCode(p.ErrorCode)
}

// FetchRequest is a consumer's request for up to 1 MiB, which waits that long for a first byte.
func FetchRequest(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.MaxWaitMillis = 12, 1, int32(wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

// Fetched picks the partition out of the response to a FetchRequest.
func Fetched(resp kmsg.Response) (kmsg.FetchResponseTopicPartition, error) {
	topics := resp.(*kmsg.FetchResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return kmsg.FetchResponseTopicPartition{}, fmt.Errorf("fetched one partition, but the response holds %+v", resp)
	}
	p := topics[0].Partitions[0]
	return p, kerr.ErrorForCode(p.ErrorCode)
}

// Fetch returns what a consumer can see from offset on, without waiting.
func (c *Conn) Fetch(ctx context.Context, topic string, offset int64) (kmsg.FetchResponseTopicPartition, error) {
	resp, err := c.Do(ctx, FetchRequest(topic, offset, 0))
	if err != nil {
		return kmsg.FetchResponseTopicPartition{}, err
	}
	return Fetched(resp)
}

// Metadata returns this broker's view of the brokers and of the named topics.
func (c *Conn) Metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Version, req.Topics = 12, []kmsg.MetadataRequestTopic{}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	resp, err := c.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	return resp.(*kmsg.MetadataResponse), nil
}

// Partition returns this broker's view of the leader and the ISR.
func (c *Conn) Partition(ctx context.Context, topic string) (kmsg.MetadataResponseTopicPartition, error) {
	resp, err := c.Metadata(ctx, topic)
	if err != nil {
		return kmsg.MetadataResponseTopicPartition{}, err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.Partition == 0 {
				return p, kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return kmsg.MetadataResponseTopicPartition{}, kerr.UnknownTopicOrPartition
}

// A Topic describes a topic to create.
type Topic struct {
	Name       string
	Partitions int32
	Factor     int16
	Replicas   []int32 // instead of Partitions and Factor: one partition on these brokers, leader first
	Configs    map[string]string
}

// CreateTopic asks once for the topic to be created.
func (c *Conn) CreateTopic(ctx context.Context, topic Topic) error {
	t := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: topic.Factor}
	if topic.Replicas != nil {
		t.NumPartitions, t.ReplicationFactor = -1, -1
		t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: topic.Replicas}}
	}
	for name, value := range topic.Configs {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version, req.Topics = 7, []kmsg.CreateTopicsRequestTopic{t}
	resp, err := c.Do(ctx, req)
	if err != nil {
		return err
	}
	topics := resp.(*kmsg.CreateTopicsResponse).Topics
	if len(topics) != 1 {
		return fmt.Errorf("created one topic, but the response holds %+v", topics)
	}
	if err = kerr.ErrorForCode(topics[0].ErrorCode); err != nil && topics[0].ErrorMessage != nil {
		return errors.Join(err, errors.New(*topics[0].ErrorMessage))
	}
	return err
}

// Controller returns the id of the node that leads the metadata quorum. Metadata does not tell:
// it names any broker.
func (c *Conn) Controller(ctx context.Context) (int32, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Version, req.Topics = 2, []kmsg.DescribeQuorumRequestTopic{{
		Topic:      "__cluster_metadata",
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}
	resp, err := c.Do(ctx, req)
	if err != nil {
		return 0, err
	}
	quorum := resp.(*kmsg.DescribeQuorumResponse)
	if err := kerr.ErrorForCode(quorum.ErrorCode); err != nil {
		return 0, err
	}
	if len(quorum.Topics) != 1 || len(quorum.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("described one quorum, but the response holds %+v", quorum.Topics)
	}
	p := quorum.Topics[0].Partitions[0]
	if p.ErrorCode == 0 && p.LeaderID < 0 {
		return 0, errors.New("the quorum has no leader")
	}
	return p.LeaderID, kerr.ErrorForCode(p.ErrorCode)
}
