package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file encodes the requests to other brokers' share coordinators. Each share partition gets a topic entry of its own. The
// answers are matched by position, because kserve's handlers answer in the order of the request.

// request is one operation on one share partition.
type request[In any] struct {
	key Key
	in  In
}

// Size implements [coordinator.PeerRequest].
func (r request[In]) Size() int {
	const entryBytes = 48
	update, _ := any(r.in).(Update)
	return entryBytes + batchBytes*len(update.Batches)
}

// BatchKey implements [coordinator.PeerRequest]. Each of Kafka's requests is about one group.
func (r request[In]) BatchKey() string { return r.key.Group }

type answer[Out any] struct {
	value Out
	err   error
}

func answerOf[Out any](value Out, code int16, message *string) answer[Out] {
	switch {
	case code == 0:
		return answer[Out]{value: value}
	case message == nil:
		return answer[Out]{err: kerr.ErrorForCode(code)}
	}
	return answer[Out]{err: errcode.New(kerr.TypedErrorForCode(code), "%s", *message)}
}

func exchangeInitializations(ctx context.Context, client *protocol.Client, batch []request[Initialization]) ([]answer[none], error) {
	req := &kmsg.InitializeShareGroupStateRequest{GroupID: batch[0].key.Group}
	for _, r := range batch {
		p := kmsg.InitializeShareGroupStateRequestTopicPartition{
			Partition: r.key.Partition.Index, StateEpoch: r.in.StateEpoch, StartOffset: int64(r.in.StartOffset),
		}
		if r.in.Once {
			p.UnknownTags.Set(protocol.OnceTag, nil)
		}
		req.Topics = append(req.Topics, kmsg.InitializeShareGroupStateRequestTopic{
			TopicID: r.key.Partition.Topic, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{p},
		})
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	var answers []answer[none]
	for _, t := range resp.(*kmsg.InitializeShareGroupStateResponse).Topics {
		for _, p := range t.Partitions {
			answers = append(answers, answerOf(none{}, p.ErrorCode, p.ErrorMessage))
		}
	}
	return answers, nil
}

func exchangeReads(ctx context.Context, client *protocol.Client, batch []request[record.Epoch]) ([]answer[State], error) {
	req := &kmsg.ReadShareGroupStateRequest{GroupID: batch[0].key.Group}
	for _, r := range batch {
		p := kmsg.ReadShareGroupStateRequestTopicPartition{Partition: r.key.Partition.Index, LeaderEpoch: int32(r.in)}
		req.Topics = append(req.Topics, kmsg.ReadShareGroupStateRequestTopic{
			TopicID: r.key.Partition.Topic, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{p},
		})
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	var answers []answer[State]
	for _, t := range resp.(*kmsg.ReadShareGroupStateResponse).Topics {
		for _, p := range t.Partitions {
			state := State{StateEpoch: p.StateEpoch, StartOffset: record.Offset(p.StartOffset)}
			for _, b := range p.StateBatches {
				state.Batches = append(state.Batches, StateBatch{
					record.Offset(b.FirstOffset), record.Offset(b.LastOffset), DeliveryState(b.DeliveryState), b.DeliveryCount,
				})
			}
			answers = append(answers, answerOf(state, p.ErrorCode, p.ErrorMessage))
		}
	}
	return answers, nil
}

func exchangeWrites(ctx context.Context, client *protocol.Client, batch []request[Update]) ([]answer[none], error) {
	req := &kmsg.WriteShareGroupStateRequest{Version: 1, GroupID: batch[0].key.Group}
	for _, r := range batch {
		p := kmsg.WriteShareGroupStateRequestTopicPartition{
			Partition: r.key.Partition.Index, StateEpoch: r.in.StateEpoch, LeaderEpoch: int32(r.in.LeaderEpoch),
			StartOffset: int64(r.in.StartOffset), DeliveryCompleteCount: r.in.DeliveryCompleteCount,
		}
		for _, b := range r.in.Batches {
			p.StateBatches = append(p.StateBatches, kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch{
				FirstOffset: int64(b.First), LastOffset: int64(b.Last), DeliveryState: int8(b.State), DeliveryCount: b.DeliveryCount,
			})
		}
		req.Topics = append(req.Topics, kmsg.WriteShareGroupStateRequestTopic{
			TopicID: r.key.Partition.Topic, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{p},
		})
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	var answers []answer[none]
	for _, t := range resp.(*kmsg.WriteShareGroupStateResponse).Topics {
		for _, p := range t.Partitions {
			answers = append(answers, answerOf(none{}, p.ErrorCode, p.ErrorMessage))
		}
	}
	return answers, nil
}

func exchangeDeletions(ctx context.Context, client *protocol.Client, batch []request[none]) ([]answer[none], error) {
	req := &kmsg.DeleteShareGroupStateRequest{GroupID: batch[0].key.Group}
	for _, r := range batch {
		p := kmsg.DeleteShareGroupStateRequestTopicPartition{Partition: r.key.Partition.Index}
		req.Topics = append(req.Topics, kmsg.DeleteShareGroupStateRequestTopic{
			TopicID: r.key.Partition.Topic, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{p},
		})
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	var answers []answer[none]
	for _, t := range resp.(*kmsg.DeleteShareGroupStateResponse).Topics {
		for _, p := range t.Partitions {
			answers = append(answers, answerOf(none{}, p.ErrorCode, p.ErrorMessage))
		}
	}
	return answers, nil
}

func exchangeSummaries(ctx context.Context, client *protocol.Client, batch []request[none]) ([]answer[Summary], error) {
	req := &kmsg.ReadShareGroupStateSummaryRequest{Version: 1, GroupID: batch[0].key.Group}
	for _, r := range batch {
		p := kmsg.ReadShareGroupStateSummaryRequestTopicPartition{Partition: r.key.Partition.Index}
		req.Topics = append(req.Topics, kmsg.ReadShareGroupStateSummaryRequestTopic{
			TopicID: r.key.Partition.Topic, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{p},
		})
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	var answers []answer[Summary]
	for _, t := range resp.(*kmsg.ReadShareGroupStateSummaryResponse).Topics {
		for _, p := range t.Partitions {
			summary := Summary{p.StateEpoch, record.Epoch(p.LeaderEpoch), record.Offset(p.StartOffset), p.DeliveryCompleteCount}
			answers = append(answers, answerOf(summary, p.ErrorCode, p.ErrorMessage))
		}
	}
	return answers, nil
}
