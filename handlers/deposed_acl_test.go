package handlers_test

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

// As in Kafka, brokers that log in as a user may have ClusterAction and no right on any topic.
func TestBrokersProveTheirLeadershipWithoutRightsOnTopics(t *testing.T) {
	layout := guarded(noRebalance, "cluster.secret", "allow.everyone.if.no.acl.found=true", "controller.listener.names=C",
		"listener.security.protocol.map=C:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="bob" password="pw";`)
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		s := coordinateAllOn(t, c, 1, 2)
		allow(t, c.Node(1), "alice", toRead, aTopic, "*")
		c.Node(sim.FirstController).Kill()
		txnSettle()
		wantCode(t, "a heartbeat", s.member.heartbeat(4), nil)
	})
}

// A release of format 1 asks for Describe on the topic even then.
func TestCoordinatorAnswersBesideAnOldReleaseThatRefusesToBeAsked(t *testing.T) {
	layout := noRebalance
	layout.OldRelease = true
	layout.Intercept = func(mux *protocol.Mux, _ ids.Node, _ func() *metadata.Image) {
		mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
			reply := mux.Serve(ctx, c, req)
			if resp, isList := reply.Body.(*kmsg.ListOffsetsResponse); isList {
				for _, topic := range resp.Topics {
					for i := range topic.Partitions {
						topic.Partitions[i].ErrorCode = kerr.TopicAuthorizationFailed.Code
					}
				}
			}
			return reply
		})
	}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		equal(t, "the reads answered", len(coordinateAllOn(t, c, 1, 2).answered()), coordinatorReads)
	})
}
