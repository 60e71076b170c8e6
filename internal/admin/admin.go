// Package admin holds the operations on a cluster, each written once: finding offsets, resetting a group,
// changing topics, producing and reading a partition. They speak Kafka's protocol through a [Cluster],
// which is either [InProcess] or a [Client].
//
// The package has two levels. The lower one builds requests and reads responses. It neither checks nor
// retries unless it is told to, and it reports an error code as a [Refusal], so that each caller can
// choose its own patience and wording. The upper one, which is [CreateTopic], [AddPartitions], [DeleteTopic],
// [ConfigureTopic], [ResetGroup], [DeleteGroup] and [Produce], takes what a user of the HTTP API has sent. It checks that,
// tries once, and returns errors that have a class of package apierr and name a remedy. The JSON forms of
// its types are offered to users.
package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
)

// Transport carries requests to brokers.
type Transport interface {
	// Ask has a broker answer a request. With [ids.NoNode], the transport chooses the broker, and every
	// transport can do that for a request to the controller. A request of version 0 is given the newest.
	Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error)
}

// Cluster is a transport that also knows where the partitions are.
type Cluster interface {
	Transport
	// Topic returns a topic's present layout, or an [UnknownTopicError].
	Topic(ctx context.Context, name string) (Topic, error)
}
