package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A layout is one answer to Metadata, sorted.
type layout struct {
	clusterID string
	brokers   []broker // the live ones
	topics    []topic
}

type broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
}

type topic struct {
	name       string
	id         [16]byte
	internal   bool
	partitions []partition
}

type partitionID struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (id partitionID) String() string { return id.Topic + "-" + number(id.Partition) }

func (id partitionID) compare(other partitionID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Partition, other.Partition))
}

type partition struct {
	partitionID
	leader        int32 // negative if there is none
	replicas, isr []int32
}

func (p partition) unavailable() bool     { return p.leader < 0 }
func (p partition) underReplicated() bool { return len(p.isr) < len(p.replicas) }

func (l layout) partitions() (all []partition) {
	for _, t := range l.topics {
		all = append(all, t.partitions...)
	}
	return all
}

func (l layout) isLive(id int32) bool {
	return slices.ContainsFunc(l.brokers, func(b broker) bool { return b.ID == id })
}

// layout describes the named topics, or all of them.
func (s *session) layout(ctx context.Context, topics ...string) (layout, error) {
	return s.askLayout(ctx, metadataRequest(topics...))
}

func (s *session) topic(ctx context.Context, name string) (topic, error) {
	l, err := s.layout(ctx, name)
	if err != nil {
		return topic{}, err
	}
	return l.topics[0], nil
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// askLayout prefers the broker that is known to answer, since the cluster goes on listing a dead
// one for some seconds. Nothing is cached.
func (s *session) askLayout(ctx context.Context, req *kmsg.MetadataRequest) (layout, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	resp, err := req.RequestWith(ctx, s.client.SeedBrokers()[0])
	if err != nil {
		resp, err = req.RequestWith(ctx, s.client)
		if err != nil {
			return layout{}, err
		}
	}
	if len(resp.Topics) < len(req.Topics) {
		return layout{}, errors.New("the broker has left a topic out of its answer")
	}
	l := layout{clusterID: orEmpty(resp.ClusterID)}
	for _, b := range resp.Brokers {
		l.brokers = append(l.brokers, broker{b.NodeID, net.JoinHostPort(b.Host, number(b.Port)), orEmpty(b.Rack)})
	}
	for _, described := range resp.Topics {
		t := topic{name: orEmpty(described.Topic), id: described.TopicID, internal: described.IsInternal}
		switch described.ErrorCode {
		case 0:
		case kerr.UnknownTopicOrPartition.Code, kerr.LeaderNotAvailable.Code:
			return layout{}, missing{"topic", t.name}
		default:
			return layout{}, fmt.Errorf("topic %q: %w", t.name, kerr.ErrorForCode(described.ErrorCode))
		}
		for _, p := range described.Partitions {
			t.partitions = append(t.partitions, partition{partitionID{t.name, p.Partition}, p.Leader, p.Replicas, append([]int32{}, p.ISR...)})
		}
		slices.SortFunc(t.partitions, func(a, b partition) int { return a.compare(b.partitionID) })
		l.topics = append(l.topics, t)
	}
	slices.SortFunc(l.brokers, func(a, b broker) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(l.topics, func(a, b topic) int { return cmp.Compare(a.name, b.name) })
	return l, nil
}

// awaitTopic waits until the topic shows with that many partitions or more. Kafka answers a change
// before its brokers have heard of it, and the next command of a script must find it done.
func (s *session) awaitTopic(ctx context.Context, name string, partitions int) (t topic, err error) {
	err = await(ctx, func() (bool, error) {
		t, err = s.topic(ctx, name)
		if isMissing(err) {
			return false, nil
		}
		return len(t.partitions) >= partitions, err
	})
	return t, err
}

// topicConfigs returns the values of the named topics' configs: all, or just those that are set
// on the topic itself.
func (s *session) topicConfigs(ctx context.Context, ownOnly bool, topics ...string) (map[string]map[string]string, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	resp, err := req.RequestWith(ctx, s.client.SeedBrokers()[0])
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
				values[config.Name] = orEmpty(config.Value)
			}
		}
		configs[resource.ResourceName] = values
	}
	return configs, nil
}
