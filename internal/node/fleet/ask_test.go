package fleet

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
)

// A broker builds the routes for Ask at its first use, while its group shards run. It takes the race
// detector to see if that changes anything that they read.
func TestTheFirstAskDoesNotRaceWithAGroupThatACLsBind(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.options(1, 0, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer "+
			"allow.everyone.if.no.acl.found=true offsets.topic.num.partitions=1")))
		client := m.seedClient(f)
		_, err := m.admin(f.Addrs()[0]).CreateTopic(t.Context(), 1, 1, nil, "t")
		m.check(err)
		join := func(group string) {
			req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
			req.Group, req.MemberID, req.RebalanceTimeoutMillis = group, "m", 60_000
			req.SubscribedTopicRegex, req.Topics = new("t.*"), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			resp, err := req.RequestWith(t.Context(), client)
			if err != nil || resp.Assignment == nil || len(resp.Assignment.Topics) != 1 {
				t.Errorf("joining %s: got %+v and %v, want the one topic", group, resp, err)
			}
		}
		join("first")
		var joining sync.WaitGroup
		joining.Go(func() { join("second") })
		_, err = f.Ask(t.Context(), ids.NoNode, &kmsg.ApiVersionsRequest{Version: 2, NodeID: -1})
		joining.Wait()
		m.check(err)
	})
}
