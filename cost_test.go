//go:build !race

package kserve_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/kservetest"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A repeater sends one request over and over to a real broker, and itself allocates nothing.
type repeater struct {
	tb            testing.TB
	conn          net.Conn
	frame, answer []byte
}

func (r *repeater) ask() {
	_, err := r.conn.Write(r.frame)
	if err == nil {
		_, err = io.ReadFull(r.conn, r.answer[:4])
	}
	if err == nil {
		size := int(binary.BigEndian.Uint32(r.answer[:4]))
		r.answer = slices.Grow(r.answer[:0], size)[:size]
		_, err = io.ReadFull(r.conn, r.answer)
	}
	if err != nil {
		r.tb.Fatal(err)
	}
}

// newRepeater has asked once, and put the answer in resp.
func newRepeater(tb testing.TB, c *kserve.Cluster, req kmsg.Request, resp kmsg.Response) *repeater {
	leader, err := c.Leader("t", 0)
	if err != nil {
		tb.Fatal(err)
	}
	r := &repeater{tb: tb, frame: kmsg.NewRequestFormatter().AppendRequest(nil, req, 1), answer: make([]byte, 4)}
	r.conn, err = c.Dial(tb.Context(), "tcp", leader.Addr())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { r.conn.Close() })
	r.ask()
	const header = 5
	if err := resp.ReadFrom(slices.Clone(r.answer[header:])); err != nil {
		tb.Fatal(err)
	}
	return r
}

// hotPaths returns a produce with acks=-1 of so many 100-byte records, and a fetch of that batch.
func hotPaths(tb testing.TB, brokers, records int) (produce, fetch *repeater) {
	c := kservetest.New(tb, kserve.Brokers(brokers), kserve.Topic("t", 1, brokers))
	list := make([]record.Record, records)
	for i := range list {
		list[i] = record.Record{Offset: record.Offset(i), Timestamp: time.Now().UnixMilli(), Value: make([]byte, 100)}
	}
	batch, err := record.NewCodecs().Build(record.Plain(record.None), list)
	if err != nil {
		tb.Fatal(err)
	}
	produced := &kmsg.ProduceResponse{Version: 12}
	produce = newRepeater(tb, c, &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}, produced)

	req, from, fetched := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition(), &kmsg.FetchResponse{Version: 12}
	req.Version, req.ReplicaID, from.PartitionMaxBytes = 12, -1, int32(len(batch))
	req.Topics = []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	fetch = newRepeater(tb, c, req, fetched)
	if got := fetched.Topics[0].Partitions[0]; len(got.RecordBatches) != len(batch) {
		tb.Fatalf("produced %+v, and fetched %+v", produced, got)
	}
	return produce, fetch
}

// The counts are those of the whole process, so at factor 3 they include both followers' fetches.
func TestProduceAndFetchAllocateLittleAndNothingPerRecord(t *testing.T) {
	for _, tc := range []struct {
		brokers        int
		produce, fetch float64
	}{{1, 8, 35}, {3, 130, 35}} { // a slow follower fetches twice for one produce, once for the high watermark
		for _, records := range []int{1, 1000} {
			produce, fetch := hotPaths(t, tc.brokers, records)
			if got := testing.AllocsPerRun(300, produce.ask); got > tc.produce {
				t.Errorf("factor %d: a produce of %d records allocates %v times, want at most %v", tc.brokers, records, got, tc.produce)
			}
			if got := testing.AllocsPerRun(300, fetch.ask); got > tc.fetch {
				t.Errorf("factor %d: a fetch of %d records allocates %v times, want at most %v", tc.brokers, records, got, tc.fetch)
			}
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, brokers := range []int{1, 3} {
		for _, records := range []int{1, 150} {
			produce, fetch := hotPaths(b, brokers, records)
			for i, r := range []*repeater{fetch, produce} {
				b.Run(fmt.Sprintf("%s/factor=%d/records=%d", []string{"fetch", "produce"}[i], brokers, records), func(b *testing.B) {
					r.tb = b
					for b.ReportAllocs(); b.Loop(); {
						r.ask()
					}
				})
			}
		}
	}
}
