package handlers

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
)

// revocationPause is longer than a busy machine keeps a thread from running. It is not a round
// number, so that it does not end together with an application's own timeout.
const revocationPause = 130 * time.Millisecond

// isKafkaPython reports whether a call is from kafka-python. With an api_version below 2.4 that client
// names no software, and is known by its default client id.
func isKafkaPython(c *protocol.Call) bool {
	return c.Software == "kafka-python" || c.Software == "" && strings.HasPrefix(c.ClientID, "kafka-python-3.")
}

// isLibrdkafka reports whether a call is from librdkafka, whose bindings give names of their own.
func isLibrdkafka(c *protocol.Call) bool {
	return strings.Contains(c.Software, "rdkafka") || strings.HasPrefix(c.Software, "confluent-kafka-") || c.Software == "karafka"
}

// heartbeatPause returns how long the answer to a ConsumerGroupHeartbeat is held back.
//
// If an application unsubscribes while librdkafka is revoking some of its partitions, the client leaves
// the group without resetting its state, and ignores a subscription that is waiting. A revocation that arrives
// after the unsubscribe is dropped and does no harm, so one that follows a change of subscription is sent late.
// The client gives a heartbeat up after one interval.
func heartbeatPause(c *protocol.Call, req *kmsg.ConsumerGroupHeartbeatRequest, beat group.Heartbeat) time.Duration {
	subscribes := req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil
	if !beat.Revokes || !subscribes || req.MemberEpoch == 0 || !isLibrdkafka(c) {
		return 0
	}
	return min(revocationPause, beat.Interval/2)
}

// isStrayJoin reports whether a heartbeat is what librdkafka sends if it subscribes after such a leave: a
// join without the fields of one. INVALID_REQUEST would be fatal to it, whereas being fenced resets its state.
func isStrayJoin(c *protocol.Call, req *kmsg.ConsumerGroupHeartbeatRequest) bool {
	return req.MemberEpoch == 0 && req.RebalanceTimeoutMillis == -1 && isLibrdkafka(c)
}

// pause holds a call's answer back for d, or until the client or the server has gone.
func pause(ctx context.Context, c *protocol.Call, d time.Duration) {
	if d == 0 {
		return
	}
	c.Release()
	sleep(ctx, d)
}
