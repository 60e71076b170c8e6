package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestConsumeAcceptsExactlyWhatItPrintsForAShareGroup(t *testing.T) {
	t.Parallel()
	addr := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.Topic("jobs", 1, 1)).Broker(1).Addr()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must.NoError(t, err)
	defer client.Close()
	start := &kmsg.AlterShareGroupOffsetsRequest{GroupID: "workers", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: "jobs", Partitions: make([]kmsg.AlterShareGroupOffsetsRequestTopicPartition, 1)},
	}}
	_, err = start.RequestWith(t.Context(), client)
	must.NoError(t, err)

	c := caller{t, "-b " + addr}
	c.feed("a\nb\nc\nd\ne\n", "produce jobs")
	c.ok("consume jobs --share-group workers --max-messages 2", "^a\nb\n$")
	c.ok("consume jobs --share-group workers --max-messages 3 --print offset", "^2\tc\n3\td\n4\te\n$")
	c.ok("consume jobs --group readers --from-beginning --max-messages 1", "^a\n$")
	c.fails("consume jobs --share-group readers", `"readers" is a classic group`)
	c.expect(nil, "consume jobs --share-group workers --from-beginning", exitUsage, "use kserve groups reset")
}
