package cluster_test

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestABadFrameClosesOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	testBadFrames(t, kserve.Start(t, kserve.Options{Brokers: 1}))
}

func badFrames(topic string) map[string][]byte {
	frame := func(parts ...[]byte) []byte {
		body := slices.Concat(parts...)
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	// header has correlation id 1 and a null client id.
	header := func(key kmsg.Key, version byte) []byte {
		return []byte{byte(key >> 8), byte(key), 0, version, 0, 0, 0, 1, 0xff, 0xff}
	}
	produce := raw.Frame(raw.ProduceRequest(topic, 1, time.Second, raw.Seal(raw.NewBatch("cut off"))), 1)[4:]

	return map[string][]byte{
		"a negative size":               {0xff, 0xff, 0xff, 0xff},
		"a size of 2 GiB":               {0x7f, 0xff, 0xff, 0xff},
		"an HTTP request":               []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"an empty frame":                frame(),
		"half a header":                 frame(header(kmsg.Metadata, 1)[:5]),
		"a client id beyond the frame":  frame(header(kmsg.Metadata, 1)[:8], []byte{0x10, 0}),
		"an unknown API":                frame(header(999, 0)),
		"an unknown version":            frame(header(kmsg.Metadata, 99), []byte{0, 0, 0, 0, 0}),
		"no body":                       frame(header(kmsg.Metadata, 1)),
		"more topics than bytes":        frame(header(kmsg.Metadata, 1), []byte{0x7f, 0xff, 0xff, 0xff}),
		"a produce cut inside a record": frame(produce[:len(produce)-8]),
	}
}

func testBadFrames(t *testing.T, c *rig.Cluster) {
	const topic = "bad-frames"
	ctx, addr := rig.Context(t), c.Addrs()[0]
	clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Partitions: 1, Factor: 1})

	// Two bystanders: one has a fetch parked all along, the other keeps asking.
	parked, busy := clustertest.Dial(t, c, addr), clustertest.Dial(t, c, addr)
	fetch := raw.FetchRequest(topic, 0, rig.Patience)
	must.NoError(t, parked.Send(ctx, fetch))

	for name, frame := range badFrames(topic) {
		conn := clustertest.Dial(t, c, addr)
		must.NoError(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		_, err := conn.Write(frame)
		must.NoError(t, err)
		// A close with bytes unread arrives as a reset, so any error but the deadline will do.
		if answer, err := io.ReadAll(conn); len(answer) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%s: got the answer %x and error %v, want the connection closed", name, answer, err)
		}
		if _, err := busy.Partition(ctx, topic); err != nil {
			t.Fatalf("%s: another connection failed: %v", name, err)
		}
	}

	_, err := busy.Produce(ctx, raw.ProduceRequest(topic, -1, rig.Patience, raw.Seal(raw.NewBatch("still here"))))
	must.NoError(t, err)
	resp, err := parked.Receive(ctx, fetch)
	must.NoError(t, err)
	assertValues(t, resp, "still here")
}

// assertValues checks that a fetch response holds one plain batch per value, and nothing else.
func assertValues(t *testing.T, resp kmsg.Response, want ...string) {
	t.Helper()
	p, err := raw.Fetched(resp)
	must.NoError(t, err)
	batches, err := raw.Batches(p.RecordBatches)
	must.NoError(t, err)
	var got []string
	for _, b := range batches {
		var r kmsg.Record
		must.NoError(t, r.ReadFrom(b.Records))
		got = append(got, string(r.Value))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("fetched %q, want %q", got, want)
	}
}
