package sim

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMoveObeysTheThrottle(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		Run(t, Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *Cluster) {
			leader, admin, ctx := c.Node(1), kadm.NewClient(c.Client()), context.Background()
			setRate := func(rate string) {
				altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: side + ".replication.throttled.rate", Value: &rate}}, 1, 2, 3)
				wantError(t, "setting the rate", err, nil)
				wantError(t, "setting the rate", altered[0].Err, nil)
			}
			move := func(topic string) time.Time {
				_, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: {1, 2, 3}}})
				wantError(t, "the move", err, nil)
				return time.Now()
			}
			c.CreateTopic("t", []int32{1, 2}, side+".replication.throttled.replicas=0:1,0:2,0:3")
			c.CreateTopic("raised", []int32{1, 2}, side+".replication.throttled.replicas=*")
			c.CreateTopic("unlisted", []int32{1, 2})
			for range 100 {
				for _, topic := range []string{"t", "raised", "unlisted"} {
					leader.Produce(topic, -1, strings.Repeat("x", 10_000))
				}
			}
			setRate("50000")

			start := move("t")
			time.Sleep(5 * time.Second)
			moment := move("unlisted")
			leader.AwaitState("unlisted", 1, 1, 2, 3)
			leader.Produce("t", -1, "the in-sync follower is not held back")
			if took := time.Since(moment); took > 100*time.Millisecond {
				t.Errorf("%s: what is not throttled took %v", side, took)
			}
			leader.AwaitState("t", 1, 1, 2, 3)
			if took := time.Since(start); took < 19*time.Second || took > 23*time.Second {
				t.Errorf("%s: 1 MB at 50 kB/s took %v", side, took)
			}

			setRate("10")
			start = move("raised")
			time.Sleep(time.Second)
			setRate("100000000")
			leader.AwaitState("raised", 1, 1, 2, 3)
			if took := time.Since(start); took > 2*time.Second {
				t.Errorf("%s: after the rate was raised, the move took %v", side, took)
			}
		})
	}
}

func TestConsumerReadsFromItsOwnRack(t *testing.T) {
	layout := Layout{Brokers: 3, Controllers: 1, Racks: []string{"a", "b", "c"}, Settings: []string{
		"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}}
	Run(t, layout, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		c.CreateTopic("t", []int32{1, 2, 3})
		leader.Produce("t", -1, "a")
		sentTo := func(rack string) string {
			req := FetchRequest("t", 0, time.Minute)
			req.Rack = rack
			p := Ask[*kmsg.FetchResponse](leader, req).Topics[0].Partitions[0]
			return fmt.Sprint(p.PreferredReadReplica, len(p.RecordBatches) > 0)
		}
		for rack, want := range map[string]string{"": "-1 true", "a": "-1 true", "b": "2 false", "c": "3 false", "z": "-1 true"} {
			if got := sentTo(rack); got != want {
				t.Errorf("rack %q: the replica to prefer, and whether there are records, is %s, want %s", rack, got, want)
			}
		}

		seen := watch(c, "t", kgo.Rack("b"))
		time.Sleep(time.Second)
		c.Cut(1, 3)
		leader.Produce("t", 1, "b")
		c.Net.Cut(leader.Host, ClientHost) // from here on, only a follower can tell the consumer
		time.Sleep(time.Second)
		wantLog(t, "while a replica lacks the record", seen(), "a")
		c.Net.Heal(leader.Host, c.Node(3).Host)
		c.Net.Heal(c.Node(3).Host, leader.Host)
		letEventsRun()
		wantLog(t, "once it is committed", seen(), "a b")

		c.Heal()
		wantError(t, "the stop", c.Node(2).Stop(), nil)
		if got := sentTo("b"); got != "-1 true" {
			t.Errorf("with its rack's replica gone, the consumer gets %s", got)
		}
	})
}
