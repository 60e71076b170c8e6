package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// pushTelemetry serves PushTelemetry 0 (KIP-714), with which a client delivers its metrics. As in Kafka, it needs no rights.
func (b *Broker) pushTelemetry(_ context.Context, c *protocol.Call, req *kmsg.PushTelemetryRequest) protocol.Reply {
	var err error
	switch instance := metadata.UUID(req.ClientInstanceID); instance {
	case metadata.UUID{}, metadata.UUID{15: 1}: // Kafka reserves these two ids.
		err = errcode.New(kerr.InvalidRequest, "The push has no instance id: get one with GetTelemetrySubscriptions.")
	default:
		push := telemetry.Push{
			SubscriptionID: req.SubscriptionID, Terminating: req.Terminating,
			Codec: record.Codec(req.CompressionType), Metrics: req.Metrics,
		}
		err = b.Telemetry.Receive(b.Member.Image(), telemetryClient(c, instance), push, time.Now())
	}
	return protocol.Reply{Body: &kmsg.PushTelemetryResponse{ErrorCode: explained(c, err)}}
}
