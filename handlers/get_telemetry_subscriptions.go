package handlers

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// getTelemetrySubscriptions serves GetTelemetrySubscriptions 0 (KIP-714). It tells a client which metrics to push and how
// often, and gives it an instance id if it has none. As in Kafka, it needs no rights.
func (b *Broker) getTelemetrySubscriptions(_ context.Context, c *protocol.Call, req *kmsg.GetTelemetrySubscriptionsRequest) protocol.Reply {
	instance := metadata.UUID(req.ClientInstanceID)
	if instance == (metadata.UUID{}) {
		instance = metadata.NewUUID()
	}
	terms, err := b.Telemetry.Subscribe(b.Member.Image(), telemetryClient(c, instance), time.Now())
	if err != nil {
		return protocol.Reply{Body: &kmsg.GetTelemetrySubscriptionsResponse{ErrorCode: explained(c, err)}}
	}
	return protocol.Reply{Body: &kmsg.GetTelemetrySubscriptionsResponse{
		ClientInstanceID: instance, SubscriptionID: terms.ID, RequestedMetrics: terms.Metrics,
		PushIntervalMillis: int32(terms.Interval.Milliseconds()), TelemetryMaxBytes: int32(b.Config.TelemetryMaxBytes()),
		AcceptedCompressionTypes: []int8{int8(record.Zstd), int8(record.LZ4), int8(record.Gzip), int8(record.Snappy)},
		DeltaTemporality:         true,
	}}
}

func telemetryClient(c *protocol.Call, instance metadata.UUID) telemetry.Client {
	const unnamed = "unknown" // This is what a subscription matches in Kafka too.
	return telemetry.Client{
		Instance: instance, ClientID: c.ClientID, Principal: c.Principal, Remote: c.Remote.String(), Accepted: c.Accepted,
		Software: cmp.Or(c.Software, unnamed), SoftwareVersion: cmp.Or(c.SoftwareVersion, unnamed),
	}
}

// explained returns the code of an error, which may be nil, for a response that has no room for a message. The operator
// gets the message instead.
func explained(c *protocol.Call, err error) int16 {
	if message := errcode.Message(err); message != nil {
		c.Explain(protocol.Cause{Code: errcode.Of(err), Text: *message})
	}
	return errcode.Of(err)
}

// isTelemetry reports whether an API is advertised only while the cluster has a subscription to clients' metrics. Kafka
// advertises these two only if it has a plug-in that takes the metrics, and like kserve it serves them all the same.
func isTelemetry(api kmsg.ApiVersionsResponseApiKey) bool {
	return api.ApiKey == kmsg.GetTelemetrySubscriptions.Int16() || api.ApiKey == kmsg.PushTelemetry.Int16()
}
