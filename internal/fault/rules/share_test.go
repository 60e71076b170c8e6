package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

func TestRulesFailPartitionsOfAShareSessionAndLeaveItOpen(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		image, conn := b.Metadata(), b.leader.Connect()
		var named []kmsg.ShareFetchRequestTopic
		for _, topic := range []string{"a", "b"} {
			named = append(named,
				kmsg.ShareFetchRequestTopic{TopicID: image.TopicNamed(topic).ID, Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)})
			start := &kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
				{Topic: topic, Partitions: make([]kmsg.AlterShareGroupOffsetsRequestTopicPartition, 1)},
			}}
			if _, err := start.RequestWith(t.Context(), b.Client()); err != nil {
				t.Fatal(err)
			}
		}
		var epoch int32
		// fetch returns the topics that have records, and the errors.
		fetch := func(topics ...kmsg.ShareFetchRequestTopic) (words []string) {
			resp, err := conn.Do(t.Context(), &kmsg.ShareFetchRequest{
				Version: 2, GroupID: new("g"), MemberID: new("m"), ShareSessionEpoch: epoch,
				MaxWaitMillis: 1000, MinBytes: 1, MaxBytes: 1000, MaxRecords: 10, Topics: topics,
			})
			if err != nil {
				t.Fatal(err)
			}
			epoch++
			for _, topic := range resp.(*kmsg.ShareFetchResponse).Topics {
				if len(topic.Partitions[0].Records) > 0 {
					words = append(words, image.TopicName(topic.TopicID))
				}
			}
			for e := range protocol.Errors(resp) {
				words = append(words, fmt.Sprint(image.TopicName(e.TopicID), ":", protocol.ErrorName(e.Code)))
			}
			return slices.Compact(words)
		}
		fetch(named...)
		b.leader.Produce("a", -1, "x", "y")
		b.leader.Produce("b", -1, "x")

		traced := b.trace(trace.Filter{})
		b.add(fault.Fault{Kind: fault.Error, API: "ShareFetch", Topic: "a", Error: "KAFKA_STORAGE_ERROR", Times: 1})
		sim.Equal(t, "a fetch that names no topic", fetch(), "[b a:KAFKA_STORAGE_ERROR]")
		sim.Equal(t, "the next", fetch(), "[a]")
		if events := drain(traced); !strings.Contains(string(events[1].Response), `"batches":2,"count":2`) ||
			!slices.Equal(events[0].Errors, []string{"KAFKA_STORAGE_ERROR"}) || !slices.Equal(events[1].Topics, []string{"a"}) {
			t.Errorf("the trace has %+v", events)
		}

		acceptance := kmsg.ShareFetchRequestTopic{TopicID: named[0].TopicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
				{FirstOffset: 1, LastOffset: 1, AcknowledgeTypes: []int8{1}},
			},
		}}}
		for _, after := range []bool{false, true} {
			b.add(fault.Fault{Kind: fault.Error, Topic: "a", Error: "KAFKA_STORAGE_ERROR", Times: 1, After: after})
			sim.Equal(t, "an acknowledgement under a rule", fetch(acceptance), "[a:KAFKA_STORAGE_ERROR]")
		}
		sim.Equal(t, "after the rule that let it take effect", fetch(acceptance), "[a:INVALID_RECORD_STATE]")
	})
}
