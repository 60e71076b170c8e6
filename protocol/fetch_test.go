package protocol

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// testRegion counts what the server does with it.
type testRegion struct {
	data     []byte
	file     *os.File // holds data at fileOffset; nil if the region is not on disk
	readErr  error
	copied   atomic.Int64
	released atomic.Int32
}

const fileOffset = 1234

func inMemory(size int) *testRegion { return &testRegion{data: pattern(size)} }

func onDisk(t *testing.T, size int) *testRegion {
	r := inMemory(size)
	f, err := os.Create(filepath.Join(t.TempDir(), "segment"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	if _, err := f.WriteAt(append(pattern(size), "the next batch"...), fileOffset); err != nil {
		t.Fatal(err)
	}
	r.file = f
	return r
}

func (r *testRegion) Len() int { return len(r.data) }
func (r *testRegion) Release() { r.released.Add(1) }

func (r *testRegion) File() (syscall.Conn, int64, bool) { return r.file, fileOffset, r.file != nil }

func (r *testRegion) ReadAt(p []byte, off int64) (int, error) {
	r.copied.Add(int64(len(p)))
	if r.readErr != nil {
		return len(p), r.readErr
	}
	if r.file != nil {
		return r.file.ReadAt(p, fileOffset+off)
	}
	return bytes.NewReader(r.data).ReadAt(p, off)
}

func wantReleased(t *testing.T, regions ...*testRegion) {
	t.Helper()
	for i, r := range regions {
		if r != nil && r.released.Load() != 1 {
			t.Errorf("region %d was released %d times", i, r.released.Load())
		}
	}
}

// fetchResponse has a partition for each region, two to a topic, and a mix of the optional fields.
func fetchResponse(regions []*testRegion) *kmsg.FetchResponse {
	body := &kmsg.FetchResponse{ThrottleMillis: 1, ErrorCode: 2, SessionID: 3}
	for i := range regions {
		if i%2 == 0 {
			body.Topics = append(body.Topics, kmsg.FetchResponseTopic{Topic: "topic", TopicID: [16]byte{1, 15: byte(i)}})
		}
		p := kmsg.NewFetchResponseTopicPartition()
		p.Partition, p.ErrorCode, p.HighWatermark, p.LastStableOffset, p.LogStartOffset = int32(i), 4, 7, 6, 5
		if i&1 != 0 {
			p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = 8, 9
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		}
		if i&2 != 0 {
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, p.PreferredReadReplica = 10, 11, 12
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 13, FirstOffset: 14}}
			body.Brokers = []kmsg.FetchResponseBroker{{NodeID: 10, Host: "a", Port: 15}, {Host: string(pattern(200)), Rack: new("r")}}
		}
		topic := &body.Topics[i/2]
		topic.Partitions = append(topic.Partitions, p)
	}
	return body
}

func fetchMux(regions ...*testRegion) *Mux {
	m := NewMux(APIs())
	Route(m, func(context.Context, *Call, *kmsg.FetchRequest) Reply {
		records := make([]Region, len(regions))
		for i, r := range regions {
			if r != nil {
				records[i] = r
			}
		}
		return Reply{Body: fetchResponse(regions), Records: records}
	})
	return m
}

// kmsgEncoding is what should follow the correlation id in fetchMux's answer.
func kmsgEncoding(version int16, regions ...*testRegion) []byte {
	body := fetchResponse(regions)
	body.Version = version
	for i, r := range regions {
		p := &body.Topics[i/2].Partitions[i%2]
		p.RecordBatches = []byte{}
		if r != nil {
			p.RecordBatches = r.data
		}
	}
	if body.IsFlexible() {
		return body.AppendTo([]byte{0})
	}
	return body.AppendTo(nil)
}

func fetchAt(version int16) []byte { return frameOf(1, &kmsg.FetchRequest{Version: version}) }

func TestFetchIsEncodedAsKmsgDoes(t *testing.T) {
	many := make([]*testRegion, 10_000)
	for i := range many {
		many[i] = inMemory(i % 50)
	}
	for name, regions := range map[string][]*testRegion{
		"no topics":  nil,
		"no records": {nil},
		"a mixture":  {inMemory(100), nil, onDisk(t, 40_000), onDisk(t, 50_000), inMemory(0), inMemory(3 * flushBytes), onDisk(t, 127)},
		"many":       many,
	} {
		c := serveTCP(t, ServerOptions{Mux: fetchMux(regions...)}).dial()
		for version := int16(4); version <= 18; version++ {
			c.send(fetchAt(version))
			if got, want := c.receive(1), kmsgEncoding(version, regions...); !bytes.Equal(got, want) {
				t.Errorf("%s, version %d: got %d bytes %.100x, want %d bytes %.100x", name, version, len(got), got, len(want), want)
			}
		}
	}
}

func TestFetchWithoutRegionsHasEmptyRecords(t *testing.T) {
	body := fetchResponse([]*testRegion{nil})
	body.Version = 4
	if got, _ := appendFetch(nil, nil, body, nil); !bytes.Equal(got, kmsgEncoding(4, nil)) {
		t.Errorf("got %x, want %x", got, kmsgEncoding(4, nil))
	}
}

func TestWhichRegionsAreCopied(t *testing.T) {
	for name, tc := range map[string]struct {
		region   *testRegion
		sendfile bool
	}{
		"just too small":           {onDisk(t, sendfileBytes-1), false},
		"just large enough":        {onDisk(t, sendfileBytes), true},
		"beyond the socket buffer": {onDisk(t, 16<<20), true},
		"large but not on disk":    {inMemory(1 << 20), false},
	} {
		s := serveTCP(t, ServerOptions{Mux: fetchMux(tc.region)})
		c := s.dial()
		c.send(fetchAt(12))
		if !bytes.Equal(c.receive(1), kmsgEncoding(12, tc.region)) {
			t.Errorf("%s: the response is damaged", name)
		}
		s.Close()
		want := int64(tc.region.Len())
		if tc.sendfile && runtime.GOOS == "linux" {
			want = 0
		}
		if got := tc.region.copied.Load(); got != want {
			t.Errorf("%s: copied %d bytes, want %d", name, got, want)
		}
		wantReleased(t, tc.region)
	}
}

func TestUnreadableRegionDropsTheConnection(t *testing.T) {
	truncated, short := inMemory(100), onDisk(t, 100_000)
	truncated.readErr = errors.New("truncated meanwhile")
	if err := short.file.Truncate(50_000); err != nil {
		t.Fatal(err)
	}
	for name, bad := range map[string]*testRegion{"a failing read": truncated, "a short file": short} {
		before, after := inMemory(10), inMemory(10)
		s := serveTCP(t, ServerOptions{Mux: fetchMux(before, bad, after)})
		c := s.dial()
		c.send(fetchAt(12))
		got, err := io.ReadAll(c)
		if whole := 8 + len(kmsgEncoding(12, before, bad, after)); len(got) >= whole || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: read %d of %d bytes and %v, want a dropped connection", name, len(got), whole, err)
		}
		s.Close()
		s.wantLog("the records of a Fetch response")
		wantReleased(t, before, bad, after)
	}
}

func TestRegionsAreReleasedWhenTheClientLeaves(t *testing.T) {
	regions := []*testRegion{onDisk(t, 16<<20), inMemory(1 << 20)}
	s := serveTCP(t, ServerOptions{Mux: fetchMux(regions...)})
	c := s.dial()
	c.send(fetchAt(12))
	if _, err := c.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	c.Close()
	s.Close()
	wantReleased(t, regions...)
}

func TestRegionsAreReleasedWithoutABody(t *testing.T) {
	region := inMemory(10)
	m := NewMux(APIs())
	Route(m, func(context.Context, *Call, *kmsg.FetchRequest) Reply {
		return Reply{Records: []Region{region}, Close: true}
	})
	c := serveTCP(t, ServerOptions{Mux: m}).dial()
	c.send(fetchAt(12))
	c.wantClosed()
	wantReleased(t, region)
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		region := inMemory(16 << 20)
		s := serveMem(t, ServerOptions{Mux: fetchMux(region)})
		c := s.dial()
		c.send(fetchAt(12))
		for range 5 {
			time.Sleep(writeTimeout - 2*renewInterval)
			if _, err := io.ReadFull(c, make([]byte, 100<<10)); err != nil || region.released.Load() != 0 {
				t.Fatalf("a slow reader was dropped: %v", err)
			}
		}
		time.Sleep(2 * writeTimeout)
		synctest.Wait()
		wantReleased(t, region)
		s.wantLog("stopped reading")
	})
}
