package handlers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

// fetchWait is how long the requests of these tests are willing to wait.
const fetchWait = 500 * time.Millisecond

func from(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	return p
}

func fetchRequest(version int16, of topic, partitions ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch, req.MinBytes, req.MaxWaitMillis = version, -1, -1, 1, int32(fetchWait.Milliseconds())
	if len(partitions) > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: of.name, TopicID: of.id, Partitions: partitions}}
	}
	return req
}

func fetch(m *sim.Machine, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	return sim.Ask[*kmsg.FetchResponse](m, req)
}

func fetchOne(m *sim.Machine, req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	return fetch(m, req).Topics[0].Partitions[0]
}

// contents writes an answer as each partition's values or error, such as "0:ab 1: 2:OFFSET_OUT_OF_RANGE".
func contents(resp *kmsg.FetchResponse) string {
	if err := kerr.TypedErrorForCode(resp.ErrorCode); err != nil {
		return err.Message
	}
	var parts []string
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			var values []string
			if err := kerr.TypedErrorForCode(p.ErrorCode); err != nil {
				values = append(values, err.Message)
			}
			if p.RecordBatches == nil {
				values = append(values, "(null)")
			}
			for b, rest, err := record.Split(p.RecordBatches); err == nil; b, rest, err = record.Split(rest) {
				values = append(values, sim.Values(b)...)
			}
			parts = append(parts, fmt.Sprintf("%d:%s", p.Partition, strings.Join(values, "")))
		}
	}
	return strings.Join(parts, " ")
}

// writeLater writes a value after a delay. The channel closes when it has.
func writeLater(t *testing.T, m *sim.Machine, delay time.Duration, to topic, partition int32, value string) <-chan struct{} {
	done := make(chan struct{})
	time.AfterFunc(delay, func() {
		defer close(done)
		fill(t, m, to, partition, value)
	})
	return done
}

func TestFetchAtEveryVersion(t *testing.T) {
	type aborted = []kmsg.FetchResponseTopicPartitionAbortedTransaction
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := newTopic(t, m, "t", 2)
		fill(t, m, of, 0, "a")
		produce(m, produceRequest(13, 1, of, 0, batch(plain, "b", "c")))
		eachVersion(m, kmsg.Fetch, func(v int16) {
			equal(t, at(v, "from the start"), contents(fetch(m, fetchRequest(v, of, from(1, 0), from(0, 0)))), "1: 0:abc")
			equal(t, at(v, "from inside a batch"), contents(fetch(m, fetchRequest(v, of, from(0, 2)))), "0:bc")
			equal(t, at(v, "errors"), contents(fetch(m, fetchRequest(v, of, from(0, 4), from(1, -1), from(2, 0)))),
				"0:OFFSET_OUT_OF_RANGE 1:OFFSET_OUT_OF_RANGE 2:UNKNOWN_TOPIC_OR_PARTITION")

			req, want := fetchRequest(v, of, from(0, 3)), kmsg.NewFetchResponseTopicPartition()
			want.HighWatermark, want.LastStableOffset, want.LogStartOffset, want.RecordBatches = 3, 3, since[int64](v, 5, 0, -1), []byte{}
			equal(t, at(v, "at the end"), fetchOne(m, req), want)
			req.IsolationLevel, want.AbortedTransactions = 1, aborted{}
			equal(t, at(v, "at the end, read_committed"), fetchOne(m, req), want)

			want.ErrorCode = since(v, 13, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition).Code
			want.HighWatermark, want.LastStableOffset, want.LogStartOffset = -1, -1, -1
			equal(t, at(v, "an unknown topic"), fetchOne(m, fetchRequest(v, unknownTopic, from(0, 0))), want)
		})
	})
}

func TestFetchWaits(t *testing.T) {
	const delay = 100 * time.Millisecond
	size := int32(len(batch(plain, "a")))
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		// Partition 0 holds "a", and "b" reaches partition 1 after the delay.
		for name, tc := range map[string]struct {
			offset   int64
			minBytes int32
			noWait   bool
			want     string
			took     time.Duration
		}{
			"enough-at-once":   {minBytes: size, want: "0:a 1:"},
			"no-minimum":       {offset: 1, want: "0: 1:"},
			"no-wait":          {offset: 1, minBytes: 1, noWait: true, want: "0: 1:"},
			"an-error":         {offset: 2, minBytes: 1, want: "0:OFFSET_OUT_OF_RANGE 1:"},
			"woken-by-a-write": {offset: 1, minBytes: 1, want: "0: 1:b", took: delay},
			"enough-together":  {minBytes: 2 * size, want: "0:a 1:b", took: delay},
			"one-byte-short":   {minBytes: 2*size + 1, want: "0:a 1:b", took: fetchWait},
		} {
			of := newTopic(t, m, name, 2)
			fill(t, m, of, 0, "a")
			req := fetchRequest(18, of, from(0, tc.offset), from(1, 0))
			req.MinBytes = tc.minBytes
			if tc.noWait {
				req.MaxWaitMillis = 0
			}
			written := writeLater(t, m, delay, of, 1, "b")
			equal(t, name+": the wait", timed(func() { equal(t, name, contents(fetch(m, req)), tc.want) }), tc.took)
			<-written
		}
	})
}

func TestFetchByteLimits(t *testing.T) {
	size := int32(len(batch(plain, "a")))
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := newTopic(t, m, "t", 3)
		fill(t, m, of, 1, "a", "b")
		fill(t, m, of, 2, "c", "d")
		for name, tc := range map[string]struct {
			each, total int32
			want        string
		}{
			"everything fits":             {2 * size, 4 * size, "0: 1:ab 2:cd"},
			"a byte short in total":       {2 * size, 4*size - 1, "0: 1:ab 2:c"},
			"a byte short in each":        {2*size - 1, 4 * size, "0: 1:a 2:c"},
			"no batch fits its partition": {size - 1, 4 * size, "0: 1:a 2:"},
			"no batch fits the whole":     {2 * size, 1, "0: 1:a 2:"},
			"both limits are zero":        {0, 0, "0: 1:a 2:"},
		} {
			req := fetchRequest(18, of, from(0, 0), from(1, 0), from(2, 0))
			req.MaxBytes = tc.total
			for i := range req.Topics[0].Partitions {
				req.Topics[0].Partitions[i].PartitionMaxBytes = tc.each
			}
			equal(t, name, contents(fetch(m, req)), tc.want)
		}
	})
}

func TestFetchStopsAtTheHighWatermark(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m, of := c.Node(1), replicatedTopic(t, c)
		fill(t, m, of, 0, "a")
		c.Cut(1, 3)
		m.Produce("t", 1, "b", "c")
		for offset, want := range []string{"0:a", "0:", "0:", "0:", "0:OFFSET_OUT_OF_RANGE"} {
			equal(t, fmt.Sprint("from offset ", offset), contents(fetch(m, fetchRequest(18, of, from(0, int64(offset))))), want)
		}
	})
}

func TestFetchAfterAnElection(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		leader, of := c.Node(2), replicatedTopic(t, c)
		fill(t, c.Node(1), of, 0, "a")
		equal(t, "the stop", c.Node(1).Stop(), nil)
		leader.AwaitState("t", 2, 2, 3)
		fill(t, leader, of, 0, "b")
		time.Sleep(time.Second) // the follower learns the high watermark
		eachVersion(leader, kmsg.Fetch, func(v int16) {
			inEpoch := func(epoch int32) *kmsg.FetchResponse {
				p := from(0, 0)
				p.CurrentLeaderEpoch = epoch
				return fetch(leader, fetchRequest(v, of, p))
			}
			equal(t, at(v, "the current epoch"), contents(inEpoch(1)), "0:ab")
			equal(t, at(v, "a newer epoch"), contents(inEpoch(2)), since(v, 9, "0:UNKNOWN_LEADER_EPOCH", "0:ab"))
			stale := inEpoch(0)
			equal(t, at(v, "an older epoch"), contents(stale), since(v, 9, "0:FENCED_LEADER_EPOCH", "0:ab"))
			equal(t, at(v, "the leader"), stale.Topics[0].Partitions[0].CurrentLeader.LeaderID, since[int32](v, 16, 2, -1))
			equal(t, at(v, "its address"), stale.Brokers, since(v, 16, []kmsg.FetchResponseBroker{{NodeID: 2, Host: "n2", Port: 9092}}, nil))
			equal(t, at(v, "from a follower"), contents(fetch(c.Node(3), fetchRequest(v, of, from(0, 0)))),
				since(v, 11, "0:ab", "0:"+kerr.NotLeaderForPartition.Message))
		})

		p := from(0, 2)
		p.LastFetchedEpoch = 0
		equal(t, "a reader past the end of its epoch", fetchOne(leader, fetchRequest(12, of, p)).DivergingEpoch,
			kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: 0, EndOffset: 1})
	})
}
