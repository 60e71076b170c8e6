package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Client is a [Cluster] over a franz-go client. It works with any Kafka, for the principal that the client logs in as.
type Client struct{ *kgo.Client }

// Ask sends a request to one broker, once. With [ids.NoNode], franz-go finds the controller, the coordinator
// or the leaders, and retries as it is configured to. If it splits the request and only some brokers answer,
// Ask returns their answers together with the error.
func (c Client) Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	if deletion, ok := req.(*kmsg.DeleteTopicsRequest); ok { // franz-go may choose a version below 6, which has another field
		deletion.TopicNames = nil
		for _, t := range deletion.Topics {
			deletion.TopicNames = append(deletion.TopicNames, orEmpty(t.Topic))
		}
	}
	if broker == ids.NoNode {
		return c.Request(ctx, req)
	}
	return c.Broker(int(broker)).Request(ctx, req)
}

// Topic asks the cluster for a topic's layout.
func (c Client) Topic(ctx context.Context, name string) (Topic, error) {
	l, err := c.Layout(ctx, MetadataRequest(name))
	if err != nil {
		return Topic{}, err
	}
	return l.Topics[0], nil
}

// MetadataRequest asks about the named topics, or about all if none is named.
func MetadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// Layout sends a Metadata request, and caches nothing. It prefers the client's first seed, which is known to
// answer, because a cluster goes on listing a dead broker for some seconds.
func (c Client) Layout(ctx context.Context, req *kmsg.MetadataRequest) (Layout, error) {
	resp, err := req.RequestWith(ctx, c.SeedBrokers()[0])
	if err != nil {
		resp, err = req.RequestWith(ctx, c.Client)
	}
	if err != nil {
		return Layout{}, err
	}
	if len(resp.Topics) < len(req.Topics) {
		return Layout{}, errors.New("the broker has left a topic out of its answer")
	}
	l := Layout{ClusterID: orEmpty(resp.ClusterID)}
	for _, b := range resp.Brokers {
		l.Brokers = append(l.Brokers, Broker{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), orEmpty(b.Rack)})
	}
	for _, described := range resp.Topics {
		t := Topic{Name: orEmpty(described.Topic), ID: described.TopicID, Internal: described.IsInternal}
		switch described.ErrorCode {
		case 0:
		case kerr.UnknownTopicOrPartition.Code, kerr.LeaderNotAvailable.Code:
			return Layout{}, UnknownTopicError{t.Name}
		default:
			return Layout{}, fmt.Errorf("topic %q: %w", t.Name, kerr.ErrorForCode(described.ErrorCode))
		}
		for _, p := range described.Partitions {
			t.Partitions = append(t.Partitions, Partition{
				TopicPartition: TopicPartition{t.Name, p.Partition}, TopicID: t.ID,
				Leader: p.Leader, LeaderEpoch: record.Epoch(p.LeaderEpoch), Replicas: p.Replicas, ISR: append([]int32{}, p.ISR...),
			})
		}
		slices.SortFunc(t.Partitions, func(a, b Partition) int { return a.Compare(b.TopicPartition) })
		l.Topics = append(l.Topics, t)
	}
	slices.SortFunc(l.Brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(l.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return l, nil
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }
