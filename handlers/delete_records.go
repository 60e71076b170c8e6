package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// deleteRecords serves DeleteRecords 0-2, which differ only in their encoding. It moves the start
// of every log named, and then waits for the followers.
func (b *Broker) deleteRecords(ctx context.Context, c *protocol.Call, req *kmsg.DeleteRecordsRequest) protocol.Reply {
	type pending struct {
		replica.Deletion
		out *kmsg.DeleteRecordsResponseTopicPartition
	}
	var started []pending
	image, deadline := b.Member.Image(), time.Now().Add(millis(req.TimeoutMillis))
	resp, rights := kmsg.NewPtrDeleteRecordsResponse(), b.ACLs.For(image, c)
	for _, t := range keepLastOffsets(req.Topics) {
		topic, answers := image.TopicNamed(t.Topic), make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		denied := authorizeTopic(rights, kmsg.ACLOperationDelete, t.Topic)
		for i, p := range t.Partitions {
			deletion, err := replica.Deletion{}, denied
			if err == nil {
				deletion, err = b.startDeletion(topic, p)
			}
			answers[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: -1, ErrorCode: errcode.Of(err)}
			if err == nil {
				started = append(started, pending{deletion, &answers[i]})
			}
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: answers})
	}

	c.Release()
	for _, p := range started {
		low, err := p.Wait(ctx, deadline)
		p.out.LowWatermark, p.out.ErrorCode = int64(low), errcode.Of(err)
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) startDeletion(t *metadata.Topic, asked kmsg.DeleteRecordsRequestTopicPartition) (replica.Deletion, error) {
	if t != nil && t.Partition(asked.Partition) != nil && metadata.IsInternal(t.Name) {
		return replica.Deletion{}, kerr.InvalidTopicException
	}
	p, err := b.replica(t, asked.Partition)
	if err != nil {
		return replica.Deletion{}, err
	}
	return p.DeleteRecords(record.Offset(asked.Offset))
}

// keepLastOffsets keeps only the last offset given for each partition, as Kafka does.
func keepLastOffsets(topics []kmsg.DeleteRecordsRequestTopic) (kept []kmsg.DeleteRecordsRequestTopic) {
	for _, t := range joinTopics(topics, func(t *kmsg.DeleteRecordsRequestTopic) (topicRef, *[]kmsg.DeleteRecordsRequestTopicPartition) {
		return topicRef{name: t.Topic}, &t.Partitions
	}) {
		left := map[int32]int{}
		for _, p := range t.Partitions {
			left[p.Partition]++
		}
		t.Partitions = slices.DeleteFunc(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) bool {
			left[p.Partition]--
			return left[p.Partition] > 0
		})
		if len(t.Partitions) > 0 {
			kept = append(kept, t)
		}
	}
	return kept
}
