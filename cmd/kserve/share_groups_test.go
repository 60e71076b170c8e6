package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestGroupCommandsWorkOnShareGroups(t *testing.T) {
	addr := kservetest.New(t, kserve.Topic("jobs", 1, 1), kserve.Set("offsets.topic.num.partitions", "1"),
		kserve.Set("share.coordinator.state.topic.num.partitions", "1")).Addrs()[0]
	c := caller{t, "-b " + addr}
	c.feed("a\nb\nc\n", "produce jobs")
	c.ok("groups reset workers --share --topic jobs --to earliest", "TO\njobs 0 - 0\n$")
	c.ok("groups reset workers --to 1", "TO\njobs 0 0 1\n$")
	c.ok("groups reset billing --topic jobs --to 1", "")
	c.fails("groups reset billing --share --to 1", "is a classic group")
	c.ok("groups list", "\nbilling classic Empty 1\nworkers share Empty 1\n$")
	tool := toolCaller(t, "kafka-consumer-groups", addr)
	tool.ok("--list", "^billing\n$")
	tool.fails("--describe --group workers", "is a share group")

	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must.NoError(t, err)
	defer client.Close()
	beat := func(epoch int32) {
		for _, member := range []string{"a", "b"} {
			req := kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: []string{"jobs"}}
			_, err := req.RequestWith(t.Context(), client)
			must.NoError(t, err)
		}
	}
	beat(0)
	c.ok("groups describe workers", "START-OFFSET HIGH-WATERMARK LAG MEMBER\njobs 0 1 3 2 a and 1 more\n\nThe lag is 2.\n$")
	c.ok("groups describe workers --json", `"committed":1,"high_watermark":3,"lag":2,"member":"a","shared_with":\["b"\]`)
	c.fails("groups reset workers --to 0", "has members")
	c.fails("groups delete workers", "has members")
	beat(-1)
	c.ok("groups delete workers", "Deleted group workers")
	c.fails("groups describe workers", "does not exist")
}
