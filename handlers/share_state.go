package handlers

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
)

// This file has what the five APIs of the share coordinator have in common. They answer in the order of the request, on which
// other brokers rely.

// refuseShareState returns the response to a request that is not to reach the share coordinator, and otherwise nil. A request is
// incomplete if it names no group, or a topic without partitions. Kafka answers that with an empty response.
func (b *Broker) refuseShareState(c *protocol.Call, req kmsg.Request, incomplete bool) kmsg.Response {
	switch {
	case !b.rightsOf(c).MayReplicate():
		return b.APIs.Refuse(req, protocol.ResponseError{Code: kerr.ClusterAuthorizationFailed.Code})
	case incomplete:
		return req.ResponseKind()
	}
	return nil
}

func shareKey(group string, topic metadata.UUID, partition int32) share.Key {
	return share.Key{Group: group, Partition: metadata.PartitionID{Topic: topic, Index: partition}}
}
