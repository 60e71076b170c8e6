package cli

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
)

// Layout describes the named topics, or all of them.
func (s *Session) Layout(ctx context.Context, topics ...string) (admin.Layout, error) {
	return s.AskLayout(ctx, admin.MetadataRequest(topics...))
}

func (s *Session) Topic(ctx context.Context, name string) (admin.Topic, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	t, err := s.cluster().Topic(ctx, name)
	return t, explainMissing(err)
}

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

// AwaitTopic waits until the topic shows with that many partitions or more. Kafka answers a change
// before its brokers have heard of it, and the next command of a script must find it done.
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

// topicConfigs returns the values of the named topics' configs: all, or just those that are set
// on the topic itself.
func (s *Session) topicConfigs(ctx context.Context, ownOnly bool, topics ...string) (map[string]map[string]string, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	resp, err := req.RequestWith(ctx, s.Client.SeedBrokers()[0])
	if err != nil {
		return nil, err
	}
	configs := make(map[string]map[string]string)
	for _, resource := range resp.Resources {
		if resource.ErrorCode != 0 {
			continue // the ACLs may allow a topic's use and not this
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
