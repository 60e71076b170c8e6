package handlers_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

type pageCursor = kmsg.DescribeTopicPartitionsRequestCursor

func pageRequest(limit int32, cursor *pageCursor, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return req
}

// pageText gives each topic with its partitions or its error, and then the cursor.
func pageText(resp *kmsg.DescribeTopicPartitionsResponse) string {
	var words []string
	for _, topic := range resp.Topics {
		word := *topic.Topic + ":"
		if topic.ErrorCode != 0 {
			word += codeText(topic.ErrorCode)
		}
		for _, p := range topic.Partitions {
			word += fmt.Sprint(p.Partition)
		}
		words = append(words, word)
	}
	if next := resp.NextCursor; next != nil {
		words = append(words, fmt.Sprintf("next=%s-%d", next.Topic, next.Partition))
	}
	return strings.Join(words, " ")
}

func TestDescribeTopicPartitionsPages(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"max.request.partition.size.limit=5"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "c", 2)
		newTopic(t, m, "a", 3)
		newTopic(t, m, "b", 1)
		on := func(topic string, partition int32) *pageCursor {
			return &pageCursor{Topic: topic, Partition: partition}
		}
		for name, tc := range map[string]struct {
			req  *kmsg.DescribeTopicPartitionsRequest
			want string
		}{
			"the broker's limit":         {pageRequest(2000, nil), "a:012 b:0 c:0 next=c-1"},
			"the client's limit":         {pageRequest(2, nil), "a:01 next=a-2"},
			"at least one":               {pageRequest(-1, nil), "a:0 next=a-1"},
			"full at a topic's end":      {pageRequest(3, nil), "a:012 next=b-0"},
			"full at the very end":       {pageRequest(4, on("a", 2)), "a:2 b:0 c:01"},
			"after a deleted topic":      {pageRequest(9, on("aa", 1)), "b:0 c:01"},
			"past a topic's end":         {pageRequest(9, on("b", math.MaxInt32)), "b: c:01"},
			"named, sorted and distinct": {pageRequest(9, nil, "c", "a", "c"), "a:012 c:01"},
			"named, from a cursor":       {pageRequest(9, on("c", 1), "c", "a"), "c:1"},
			"unknown and illegal":        {pageRequest(9, nil, "x", "b", "!"), "!:INVALID_TOPIC_EXCEPTION b:0 x:UNKNOWN_TOPIC_OR_PARTITION"},
			"a cursor outside the list":  {pageRequest(9, on("b", 0), "a"), "a:INVALID_REQUEST"},
			"a negative cursor":          {pageRequest(9, on("a", -1), "a"), "a:INVALID_REQUEST"},
		} {
			equal(t, name, pageText(sim.Ask[*kmsg.DescribeTopicPartitionsResponse](m, tc.req)), tc.want)
		}
	})
}

func TestDescribeTopicPartitionsShowsEligibleReplicas(t *testing.T) {
	type partition = kmsg.DescribeTopicPartitionsResponseTopicPartition
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{2, 3}, "min.insync.replicas=2")
		m := c.Node(1)
		described := func() kmsg.DescribeTopicPartitionsResponseTopic {
			return sim.Ask[*kmsg.DescribeTopicPartitionsResponse](m, pageRequest(1, nil, "t")).Topics[0]
		}
		await := func(want partition) {
			t.Helper()
			want.Replicas = []int32{2, 3}
			c.Eventually(func() error {
				got := described().Partitions[0]
				want.LeaderEpoch = got.LeaderEpoch
				if !reflect.DeepEqual(got, want) {
					return fmt.Errorf("got %+v, want %+v", got, want)
				}
				return nil
			})
		}
		equal(t, "the id", described().TopicID, describe(t, m, "t").TopicID)
		equal(t, "the operations", described().AuthorizedOperations, 3576) // all that apply, as Kafka 4.4 says
		none := []int32{}
		await(partition{LeaderID: 2, ISR: []int32{2, 3}, EligibleLeaderReplicas: none, LastKnownELR: none})
		c.Node(3).Kill()
		await(partition{LeaderID: 2, ISR: []int32{2}, EligibleLeaderReplicas: []int32{3}, LastKnownELR: none, OfflineReplicas: []int32{3}})
		c.Node(2).Kill()
		await(partition{LeaderID: -1, EligibleLeaderReplicas: []int32{3, 2}, LastKnownELR: none, OfflineReplicas: []int32{2, 3}})
		c.Node(3).Start()
		await(partition{LeaderID: -1, EligibleLeaderReplicas: []int32{2}, LastKnownELR: []int32{3}, OfflineReplicas: []int32{2}})
	})
}
