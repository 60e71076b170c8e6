package fleet_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAResetLeavesNothingOfAShareGroup(t *testing.T) {
	for _, deletion := range []string{"delete.topic.enable=true", "delete.topic.enable=false"} {
		layout := sim.ServerLayout{Brokers: 3, Topics: []string{"jobs"}, Settings: []string{deletion}}
		t.Run(deletion, func(t *testing.T) {
			sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
				defer cancel()
				for range 2 { // The second round finds the record at the offset that the first has acknowledged.
					client := s.Client()
					must.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "jobs"}).FirstErr())
					altered := must.Value((&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
						ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
						Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
					}}}).RequestWith(ctx, client))
					must.NoError(t, kerr.ErrorForCode(altered.Resources[0].ErrorCode))

					consumer := s.Client(kgo.ShareGroup("workers"), kgo.ConsumeTopics("jobs"))
					records := consumer.PollFetches(ctx).Records()
					if len(records) != 1 || records[0].Offset != 0 || records[0].DeliveryCount() != 1 {
						t.Fatalf("the consumer got %v", records)
					}
					records[0].Ack(kgo.AckAccept)
					consumer.Close()

					must.NoError(t, s.Fleet.Reset(ctx))
					sim.Equal(t, "the groups", must.Value(s.Admin.ListGroups(ctx)).Groups(), "[]")
					if kept := s.Fleet.Metadata().TopicNamed(metadata.ShareStateTopic) != nil; kept != (deletion == "delete.topic.enable=false") {
						t.Errorf("the state topic is kept: %v", kept)
					}
				}
			})
		})
	}
}
