package cluster_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// crafted returns a frame with the header of req and any body.
func crafted(req kmsg.Request, body ...[]byte) []byte {
	frame := raw.Frame(req, 1)
	frame = slices.Concat(append([][]byte{frame[:len(frame)-len(req.AppendTo(nil))]}, body...)...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// bomb returns a batch that is within the size limit and decompresses to 300 records of 1 MiB.
func bomb(t *testing.T, codec kgo.CompressionCodec) []byte {
	t.Helper()
	compressor, err := kgo.DefaultCompressor(codec)
	must.NoError(t, err)
	one, kind := compressor.Compress(new(bytes.Buffer), raw.AppendRecord(nil, kmsg.Record{Value: make([]byte, 1<<20)}))
	b := raw.NewBatch()
	b.Attributes, b.NumRecords, b.LastOffsetDelta, b.Records = int16(kind), 300, 299, bytes.Repeat(one, 300)
	return raw.Seal(b)
}

// An ordeal is one frame, sent on many connections at once.
type ordeal struct {
	frame       []byte
	connections int
	// What the broker does: it closes the connection, answers, or holds on while it has the room.
	closes, answers bool
}

// endure puts one broker, under a memory cap, through the ordeals.
func endure(t *testing.T, ordeals map[string]ordeal) {
	const memoryCapKiB, mostResident = 512 << 10, 200 << 20
	c, err := kserve.Prepare(kserve.Options{Brokers: 1})
	must.NoError(t, err)
	n := c.Node(1)
	n.Command = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCapKiB), "sh"}, n.Command...)
	c.StartFor(t)
	clustertest.CreateTopic(t, c, raw.Topic{Name: "healthy", Partitions: 1, Factor: 1})
	clustertest.CreateTopic(t, c, raw.Topic{Name: "bombed", Partitions: 1, Factor: 1})
	healthy := clustertest.NewClient(t, c, kgo.DefaultProduceTopic("healthy"), kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordRetries(0))
	value := make([]byte, 50_000) // random, so that its frame needs the budget too
	rand.Read(value)
	serves := func(t *testing.T) {
		t.Helper()
		must.NoError(t, healthy.ProduceSync(rig.Context(t), kgo.SliceRecord(value)).FirstErr())
	}

	for name, tc := range ordeals {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(rig.Context(t))
			var sent, all sync.WaitGroup
			defer all.Wait()
			defer cancel()
			for range tc.connections {
				conn := clustertest.Dial(t, c, c.Addrs()[0])
				context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
				sent.Add(1)
				all.Go(func() {
					_, _ = conn.Write(tc.frame) // the broker may hang up first
					sent.Done()
					if !tc.closes && !tc.answers {
						return
					}
					_, err := io.ReadFull(conn, make([]byte, 8))
					if errors.Is(err, os.ErrDeadlineExceeded) || (err == nil) != tc.answers {
						t.Errorf("reading the answer: %v", err)
					}
					conn.Close()
				})
			}
			serves(t)
			sent.Wait()
			serves(t)
			all.Wait()
			peak, err := n.PeakResidentBytes()
			t.Logf("the peak so far is %d MiB", peak>>20)
			if err != nil || peak > mostResident {
				t.Errorf("the broker has taken %d MiB: %v", peak>>20, err)
			}
		})
	}
	if batches := clustertest.ReadReplicas(t, c, "bombed", 0); len(batches) > 0 && batches[0] != "" {
		t.Error("a bomb was stored")
	}
}

func TestCraftedFramesLeaveTheBrokerSmallAndServing(t *testing.T) {
	count := func(n int) []byte { return binary.AppendUvarint(nil, uint64(n+1)) }
	const size = 4<<20 - 100
	stall := func(sent int) []byte {
		frame := crafted(&kmsg.ProduceRequest{Version: 9}, make([]byte, sent))
		binary.BigEndian.PutUint32(frame, 100<<20)
		return frame
	}
	produce := func(batch []byte) []byte { return raw.Frame(raw.ProduceRequest("bombed", 1, time.Minute, batch), 1) }
	endure(t, map[string]ordeal{
		"a count of 2 billion":        {crafted(&kmsg.MetadataRequest{Version: 1}, []byte{0x7f, 0xff, 0xff, 0xff}), 50, true, false},
		"a count as large as a frame": {crafted(&kmsg.CreateTopicsRequest{Version: 7}, count(size), make([]byte, size)), 50, true, false},
		"a million empty topics":      {crafted(&kmsg.MetadataRequest{Version: 9}, count(size/2), bytes.Repeat([]byte{1, 0}, size/2), make([]byte, 4)), 50, true, false},
		"a tagged field in each":      {crafted(&kmsg.MetadataRequest{Version: 9}, count(100_000), bytes.Repeat([]byte{1, 1, 5, 0}, 100_000), make([]byte, 4)), 50, true, false},
		"4 billion tagged fields":     {crafted(&kmsg.MetadataRequest{Version: 9}, []byte{1, 0, 0, 0}, count(1<<32-2)), 50, true, false},
		"gzip bombs":                  {produce(bomb(t, kgo.GzipCompression().WithLevel(gzip.BestCompression))), 8, false, true},
		"zstd bombs":                  {produce(bomb(t, kgo.ZstdCompression())), 12, false, true},
		"stalls after the header":     {stall(100), 1000, false, false},
		"stalls after 100 KiB":        {stall(100 << 10), 1000, false, false},
	})
}

func TestTheLongestListsThatAreServedLeaveTheBrokerSmall(t *testing.T) {
	var names []string
	for i := range 25_000 {
		names = append(names, fmt.Sprint("g", i))
	}
	var topics []kmsg.MetadataRequestTopic
	for i := range 100_000 {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("t", i))})
	}
	endure(t, map[string]ordeal{
		"as many entries as allowed": {raw.Frame(&kmsg.DescribeGroupsRequest{Version: 5, Groups: names}, 1), 8, false, true},
		"as many topics as allowed":  {raw.Frame(&kmsg.MetadataRequest{Version: 8, Topics: topics}, 1), 8, false, true},
	})
}
