package cli

import (
	"context"
	"errors"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
)

// Layout describes the named topics, or all of them.
func (s *Session) Layout(ctx context.Context, topics ...string) (admin.Layout, error) {
	return s.AskLayout(ctx, admin.MetadataRequest(topics...))
}

// Topic describes one topic.
func (s *Session) Topic(ctx context.Context, name string) (admin.Topic, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	t, err := s.cluster().Topic(ctx, name)
	return t, explainMissing(err)
}

// AskLayout sends a Metadata request.
func (s *Session) AskLayout(ctx context.Context, req *kmsg.MetadataRequest) (admin.Layout, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	l, err := s.cluster().Layout(ctx, req)
	return l, explainMissing(err)
}

// explainMissing words an unknown topic as the commands do.
func explainMissing(err error) error {
	if unknown, ok := errors.AsType[admin.UnknownTopicError](err); ok {
		return notFoundError{"topic", unknown.Name}
	}
	return err
}

// AwaitTopic waits until the topic shows with that many partitions or more. Kafka acknowledges a change
// before all its brokers know of it, and the next command of a script must see the change.
func (s *Session) AwaitTopic(ctx context.Context, name string, partitions int) (t admin.Topic, err error) {
	err = Await(ctx, func() (bool, error) {
		t, err = s.Topic(ctx, name)
		if IsMissing(err) {
			return false, nil
		}
		return len(t.Partitions) >= partitions, err
	})
	return t, err
}

// topicConfigs returns the values of the named topics' configs: all, or just those that are set on the topic itself.
func (s *Session) topicConfigs(ctx context.Context, ownOnly bool, topics ...string) (map[string]map[string]string, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	return describeConfigs(ctx, s.Client.SeedBrokers()[0], kmsg.ConfigResourceTypeTopic, ownOnly, topics...)
}

// describeConfigs returns the configs of some resources by their names. It leaves out the resources that the broker refuses.
func describeConfigs(
	ctx context.Context, broker *kgo.Broker, kind kmsg.ConfigResourceType, ownOnly bool, names ...string,
) (map[string]map[string]string, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	configs := make(map[string]map[string]string)
	for _, resource := range resp.Resources {
		if resource.ErrorCode != 0 {
			continue // The ACLs may allow a topic to be used, but not its configs to be read.
		}
		values := make(map[string]string)
		for _, config := range resource.Configs {
			if !ownOnly || config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				values[config.Name] = OrZero(config.Value)
			}
		}
		configs[resource.ResourceName] = values
	}
	return configs, nil
}

// DescribePartitions yields the partitions in the answers to a DescribeTopicPartitions request, over as many pages as it takes.
// It stops without an error when a request fails, as not every broker has this API.
func (s *Session) DescribePartitions(
	ctx context.Context, req *kmsg.DescribeTopicPartitionsRequest,
) iter.Seq2[string, kmsg.DescribeTopicPartitionsResponseTopicPartition] {
	return func(yield func(topic string, p kmsg.DescribeTopicPartitionsResponseTopicPartition) bool) {
		for {
			resp, err := req.RequestWith(ctx, s.Client.SeedBrokers()[0])
			if err != nil {
				return
			}
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					if !yield(OrZero(t.Topic), p) {
						return
					}
				}
			}
			if resp.NextCursor == nil {
				return
			}
			req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
		}
	}
}

// TopicNames returns the names of some topics.
func TopicNames(topics []admin.Topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}
