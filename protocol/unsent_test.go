package protocol

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// smallMemory gives unsent answers and parked fetches 2 MiB each, and listings 1 MiB.
const smallMemory = 24 << 20

// regionsMux answers a Fetch with one region of MaxBytes. Before that it calls the handler.
func regionsMux(before func(*Call), made chan<- *testRegion) *Mux {
	m, data := NewMux(APIs()), pattern(4<<20)
	Route(m, func(_ context.Context, c *Call, req *kmsg.FetchRequest) Reply {
		before(c)
		r := &testRegion{data: data[:req.MaxBytes]}
		made <- r
		return Reply{Body: fetchResponse([]*testRegion{r}), Records: []Region{r}}
	})
	return m
}

func fetchOfBytes(n int32) []byte { return frameOf(1, &kmsg.FetchRequest{Version: 11, MaxBytes: n}) }

func TestStalledReadersStayWithinTheLimitAndDelayNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMux(APIs())
		Route(m, func(context.Context, *Call, *kmsg.FetchRequest) Reply {
			regions, records := make([]*testRegion, 1000), make([]Region, 1000)
			for i := range regions {
				regions[i] = inMemory(1000)
				records[i] = regions[i]
			}
			return Reply{Body: fetchResponse(regions), Records: records}
		})
		s := serveMem(t, ServerOptions{Mux: m, MemoryBytes: smallMemory})
		began := time.Now()
		for range 40 {
			s.dial().send(fetchOfBytes(0))
			time.Sleep(time.Millisecond)
			if used := s.toClients.used.Load(); used == 0 || used > s.toClients.limit {
				t.Fatalf("the unsent answers count for %d bytes of %d", used, s.toClients.limit)
			}
		}
		healthy := s.dial()
		for range 3 {
			healthy.send(fetchOfBytes(0))
			healthy.receive(1)
		}
		if took := time.Since(began); took >= stalledAfter {
			t.Errorf("the client that reads has waited for %v", took)
		}
		s.wantLog("not reading its responses")
		s.Close()
		if used, left := s.toClients.used.Load(), len(s.toClients.senders); used != 0 || left != 0 {
			t.Errorf("after Close, %d senders hold %d bytes", left, used)
		}
	})
}

func TestStalledReaderIsClosedOnlyWhenOthersNeedWhatItHolds(t *testing.T) {
	for name, tc := range map[string]struct {
		stalled int
		pause   time.Duration
		ask     func(*Call)
		closed  bool
	}{
		"nothing is short":           {1, 20 * time.Second, func(c *Call) { c.Crowded() }, false},
		"the outbox is crowded":      {6, 20 * time.Second, func(c *Call) { c.Crowded() }, false},
		"a cache is short":           {1, stalledAfter, (*Call).FreeCache, false},
		"files are short":            {1, stalledAfter, (*Call).FreeFiles, true},
		"files are short, too early": {1, stalledAfter - time.Millisecond, (*Call).FreeFiles, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				made := make(chan *testRegion, 10)
				s := serveMem(t, ServerOptions{Mux: regionsMux(tc.ask, made), MemoryBytes: smallMemory})
				for range tc.stalled {
					s.dial().send(fetchOfBytes(1 << 20))
					synctest.Wait()
				}
				time.Sleep(tc.pause)
				healthy := s.dial()
				healthy.send(fetchOfBytes(1 << 20))
				healthy.receive(1)
				synctest.Wait()
				if released := (<-made).released.Load() == 1; released != tc.closed {
					t.Errorf("the stalled reader's region is released: %t, want %t", released, tc.closed)
				}
			})
		})
	}
}

type cachedRegion struct{ *testRegion }

func (r cachedRegion) Bytes() []byte { return r.data }

func TestCachedRecordsDoNotCountAsUnsentMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMux(APIs())
		Route(m, func(context.Context, *Call, *kmsg.FetchRequest) Reply {
			r := inMemory(1 << 20)
			return Reply{Body: fetchResponse([]*testRegion{r}), Records: []Region{cachedRegion{r}}}
		})
		s := serveMem(t, ServerOptions{Mux: m, MemoryBytes: smallMemory})
		var receives []func()
		for range 6 {
			c := s.dial()
			c.send(fetchOfBytes(0))
			synctest.Wait()
			receives = append(receives, func() { c.receive(1) })
		}
		for _, receive := range receives {
			receive()
		}
	})
}

func TestLargeListingsWaitForMemoryAndTheNewestGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var built atomic.Int32
		m, id := NewMux(APIs()), strings.Repeat("x", 30_000)
		Route(m, func(context.Context, *Call, *kmsg.ListGroupsRequest) Reply {
			built.Add(1)
			resp := kmsg.NewPtrListGroupsResponse()
			for range 20 {
				resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: id})
			}
			return Reply{Body: resp}
		})
		s, list := serveMem(t, ServerOptions{Mux: m, MemoryBytes: smallMemory}), frameOf(1, &kmsg.ListGroupsRequest{})
		for range 50 {
			s.dial().send(list)
			synctest.Wait()
		}
		if n := built.Load(); n != 2 {
			t.Errorf("%d answers of 600 KB were built, want the one that fits in 1 MiB and one more", n)
		}
		began, healthy := time.Now(), s.dial()
		healthy.send(list)
		healthy.receive(1)
		if took := time.Since(began); took > stalledAfter+sweepInterval {
			t.Errorf("the client that reads has waited for %v", took)
		}
	})
}

func TestRequestsThatWaitForTheControllerHoldUpNoListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMux(APIs())
		Route(m, func(ctx context.Context, c *Call, req *kmsg.ListPartitionReassignmentsRequest) Reply {
			c.Release()
			<-ctx.Done()
			return Reply{Body: req.ResponseKind()}
		})
		Route(m, func(_ context.Context, _ *Call, req *kmsg.ListGroupsRequest) Reply {
			return Reply{Body: req.ResponseKind()}
		})
		s := serveMem(t, ServerOptions{Mux: m, MemoryBytes: smallMemory})
		for range 3 {
			s.dial().send(frameOf(1, &kmsg.ListPartitionReassignmentsRequest{}))
			synctest.Wait()
		}
		if used := s.listings.used; used != 0 {
			t.Fatalf("the waiting requests hold %d bytes", used)
		}
		other := s.dial()
		other.send(frameOf(1, &kmsg.ListGroupsRequest{}))
		other.receive(1)
	})
}

func wideFetch(partitions int) []byte {
	topic := kmsg.FetchRequestTopic{Topic: "t", Partitions: make([]kmsg.FetchRequestTopicPartition, partitions)}
	return frameOf(1, &kmsg.FetchRequest{Version: 11, Topics: []kmsg.FetchRequestTopic{topic}})
}

func TestParkedFetchesShareALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, parked, wake := NewMux(APIs()), make(chan bool, 1), make(chan struct{})
		Route(m, func(_ context.Context, c *Call, req *kmsg.FetchRequest) Reply {
			ok := c.Park()
			parked <- ok
			if ok {
				<-wake
			}
			return Reply{Body: req.ResponseKind()}
		})
		s := serveMem(t, ServerOptions{Mux: m, MemoryBytes: smallMemory})
		for i, step := range []struct {
			partitions int
			parks      bool
		}{{1000, true}, {1000, true}, {1000, false}, {1, true}} {
			s.dial().send(wideFetch(step.partitions))
			if got := <-parked; got != step.parks {
				t.Errorf("fetch %d parks: %t, want %t", i, got, step.parks)
			}
		}
		close(wake)
		synctest.Wait()
		if left := s.parked.Load(); left != 0 {
			t.Errorf("%d bytes still count as parked", left)
		}
	})
}

func TestRequestThatTheMemoryCannotHoldIsRefused(t *testing.T) {
	for name, frame := range map[string][]byte{
		"a frame": frameOf(1, produceOf(make([]byte, 2<<20)))[:100],
		"a list":  wideFetch(7000),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serveMem(t, ServerOptions{Mux: emptyMux(), MemoryBytes: smallMemory})
				c := s.dial()
				c.send(frame)
				c.wantClosed()
				s.wantLog("memory limit allows: raise that limit")
			})
		})
	}
}
