package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// describeProducers serves DescribeProducers 0, from any replica. A partition that is named twice
// is answered once, so that a small request cannot ask for a reply of any size.
func (b *Broker) describeProducers(_ context.Context, c *protocol.Call, req *kmsg.DescribeProducersRequest) protocol.Reply {
	image, resp, seen := b.Member.Image(), new(kmsg.DescribeProducersResponse), map[namedPartition]bool{}
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			if seen[namedPartition{t.Topic, index}] {
				continue
			}
			seen[namedPartition{t.Topic, index}] = true
			producers, err := b.producersOf(b.ACLs.For(image, c), image, t.Topic, index)
			result := kmsg.DescribeProducersResponseTopicPartition{
				Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			}
			for _, p := range producers {
				active := kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: -1,
				}
				if p.Open {
					active.CurrentTxnStartOffset = int64(p.TransactionStart)
				}
				result.ActiveProducers = append(result.ActiveProducers, active)
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) producersOf(rights acl.Rights, image *metadata.Image, topic string, index int32) ([]log.Producer, error) {
	if err := metadata.CheckTopicName(topic); err != nil {
		return nil, err
	}
	if err := authorizeTopic(rights, kmsg.ACLOperationRead, topic); err != nil {
		return nil, err
	}
	p, err := b.replica(image.TopicNamed(topic), index)
	if err != nil {
		return nil, err
	}
	return p.Producers()
}
