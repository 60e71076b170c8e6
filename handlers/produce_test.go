package handlers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

func produceRequest(version, acks int16, to topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: acks, TimeoutMillis: 2000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: to.name, TopicID: to.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}},
	}}
}

func produce(m *sim.Machine, req *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	return sim.Ask[*kmsg.ProduceResponse](m, req).Topics[0].Partitions[0]
}

func TestProduceAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m, to := c.Node(1), replicatedTopic(t, c)
		var written []string
		eachVersion(m, kmsg.Produce, func(v int16) {
			for _, acks := range []int16{1, -1} {
				want := kmsg.NewProduceResponseTopicPartition()
				want.BaseOffset, want.LogStartOffset = int64(len(written)), since[int64](v, 5, 0, -1)
				values := []string{fmt.Sprint(v), fmt.Sprint(acks)}
				equal(t, at(v, "the answer"), produce(m, produceRequest(v, acks, to, 0, batch(plain, values...))), want)
				written = append(written, values...)
			}
			equal(t, at(v, "a follower's log after acks=-1"), c.Node(3).Stored("t"), written)

			wantCode(t, at(v, "an unknown topic"), produce(m, produceRequest(v, 1, unknownTopic, 0, batch(plain, "x"))).ErrorCode,
				since(v, 13, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))

			resp := sim.Ask[*kmsg.ProduceResponse](c.Node(2), produceRequest(v, 1, to, 0, batch(plain, "x")))
			got := resp.Topics[0].Partitions[0]
			wantCode(t, at(v, "to a follower"), got.ErrorCode, kerr.NotLeaderForPartition)
			equal(t, at(v, "the leader"), got.CurrentLeader.LeaderID, since[int32](v, 10, 1, -1))
			equal(t, at(v, "its address"), resp.Brokers, since(v, 10, []kmsg.ProduceResponseBroker{{NodeID: 1, Host: "n1", Port: 9092}}, nil))
		})
		equal(t, "what a consumer reads", m.Consume("t"), written)
		equal(t, "the unknown topic exists", exists(m, unknownTopic.name), false)
	})
}

func TestProduceWithoutAcks(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to := newTopic(t, m, "t", 1)
		eachVersion(m, kmsg.Produce, func(v int16) {
			conn := protocol.NewClient(c.Net.Host(sim.ClientHost), m.Addr(), "test")
			defer conn.Close()
			// The request that follows fails on a stray response as on a closed connection.
			survives := func(partition int32) bool {
				if _, err := conn.Do(t.Context(), produceRequest(v, 0, to, partition, batch(plain, "a"))); err != nil {
					t.Fatal(err)
				}
				_, err := conn.Do(t.Context(), metadataRequest(13))
				return err == nil
			}
			equal(t, at(v, "open after a write"), survives(0), true)
			equal(t, at(v, "open after a failure"), survives(1), false)
			equal(t, at(v, "records"), len(m.Consume("t")), int(v)-2)
		})
	})
}

func TestProduceRefusals(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m, good := c.Node(1), batch(plain, "abc")
		to := newTopic(t, m, "t", 1, fmt.Sprint("max.message.bytes=", len(good)))
		roomy, compacted := newTopic(t, m, "roomy", 1), newTopic(t, m, "compacted", 1, "cleanup.policy=compact")
		corrupt := slices.Clone(good)
		corrupt[len(corrupt)-2]++
		tomorrow := time.Now().Add(24 * time.Hour).UnixMilli()
		for name, tc := range map[string]struct {
			req      *kmsg.ProduceRequest
			want     *kerr.Error
			logStart int64
		}{
			"an unknown partition":  {produceRequest(13, 1, to, 1, good), kerr.UnknownTopicOrPartition, -1},
			"acks=2":                {produceRequest(13, 2, to, 0, good), kerr.InvalidRequiredAcks, -1},
			"a wrong checksum":      {produceRequest(13, 1, to, 0, corrupt), kerr.CorruptMessage, -1},
			"no batch":              {produceRequest(13, 1, to, 0, []byte{}), kerr.InvalidRecord, -1},
			"two batches":           {produceRequest(13, 1, roomy, 0, slices.Concat(good, good)), kerr.InvalidRecord, -1},
			"one byte too large":    {produceRequest(13, 1, to, 0, batch(plain, "abcd")), kerr.MessageTooLarge, -1},
			"zstd before version 7": {produceRequest(6, 1, roomy, 0, batchAt(record.Zstd, 1)), kerr.UnsupportedCompressionType, -1},
			"no key to compact by":  {produceRequest(13, 1, compacted, 0, good), kerr.InvalidRecord, 0},
			"a time in the future":  {produceRequest(13, 1, to, 0, batchAt(record.None, tomorrow)), kerr.InvalidTimestamp, 0},
			"no transactional id": {
				produceRequest(13, 1, to, 0, batch(record.BatchHeader{ProducerID: 1, Transactional: true}, "a")),
				kerr.TransactionalIDAuthorizationFailed, -1,
			},
		} {
			got := produce(m, tc.req)
			wantCode(t, name, got.ErrorCode, tc.want)
			equal(t, name+": offset, time and log start", []int64{got.BaseOffset, got.LogAppendTime, got.LogStartOffset}, []int64{-1, -1, tc.logStart})
		}
		equal(t, "records named in an error", len(produce(m, produceRequest(8, 1, compacted, 0, batch(plain, "a", "b"))).ErrorRecords), 2)

		req := produceRequest(13, 1, to, 1, good)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Records: good})
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{TopicID: roomy.id})
		got := sim.Ask[*kmsg.ProduceResponse](m, req).Topics
		equal(t, "topics answered, leaving out the one without partitions", len(got), 1)
		equal(t, "the offset of a batch at the size limit, beside a failure", got[0].Partitions[1].BaseOffset, 0)
	})
}

func TestProduceWaitsForTheReplicas(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m, to := c.Node(1), replicatedTopic(t, c, "min.insync.replicas=3")
		write := func(acks int16, value string) int16 {
			return produce(m, produceRequest(13, acks, to, 0, batch(plain, value))).ErrorCode
		}
		c.Cut(1, 3)
		equal(t, "the wait", timed(func() { wantCode(t, "a follower is cut off", write(-1, "a"), kerr.RequestTimedOut) }), 2*time.Second)
		m.AwaitState("t", 1, 1, 2)
		wantCode(t, "acks=-1 below the minimum", write(-1, "refused"), kerr.NotEnoughReplicas)
		wantCode(t, "acks=1 below the minimum", write(1, "b"), nil)
		equal(t, "visible", m.Consume("t"), nil)
		c.Heal()
		m.AwaitState("t", 1, 1, 2, 3)
		equal(t, "visible once healed", m.Consume("t"), []string{"a", "b"})
	})
}

func TestIdempotentProduce(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to := newTopic(t, m, "t", 1)
		send := func(what string, id int64, epoch int16, sequence int32, offset int64, want *kerr.Error) {
			t.Helper()
			got := produce(m, produceRequest(13, -1, to, 0, batch(record.BatchHeader{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence}, "a")))
			wantCode(t, what, got.ErrorCode, want)
			equal(t, what+": offset and log start", []int64{got.BaseOffset, got.LogStartOffset}, []int64{offset, 0})
		}
		for i := range int32(6) {
			send("in order, from any first sequence", 7, 0, 10+i, int64(i), nil)
		}
		m.Kill()
		m.Start()
		c.AwaitReady()
		m.AwaitState("t", 1, 1)
		send("a retry of the fifth last batch, after a crash", 7, 0, 11, 1, nil)
		send("a retry of the sixth last", 7, 0, 10, -1, kerr.OutOfOrderSequenceNumber)
		send("a gap", 7, 0, 17, -1, kerr.OutOfOrderSequenceNumber)
		send("a new epoch that does not start at 0", 7, 1, 16, -1, kerr.OutOfOrderSequenceNumber)
		send("a new epoch", 7, 1, 0, 6, nil)
		send("the old epoch", 7, 0, 16, -1, kerr.InvalidProducerEpoch)
		send("no producer id", -1, 0, 0, 7, nil)
		send("no producer id, so no duplicate", -1, 0, 0, 8, nil)
	})
}

func TestLogAppendTime(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to, now := newTopic(t, m, "t", 1, "message.timestamp.type=LogAppendTime"), time.Now().UnixMilli()
		equal(t, "the time in the answer", produce(m, produceRequest(3, 1, to, 0, batchAt(record.Gzip, 5))).LogAppendTime, now)
		b := record.Batch(fetchOne(m, fetchRequest(18, to, from(0, 0))).RecordBatches)
		equal(t, "the attribute", b.LogAppendTime(), true)
		equal(t, "the time in the batch", b.MaxTimestamp(), now)
		equal(t, "the checksum", b.Verify(), nil)
	})
}
