package protocol

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/memnet"
)

func (s *testServer) client() *Client {
	c := NewClient(s.dialer, s.addr, "peer")
	s.t.Cleanup(c.Close)
	return c
}

// sizedFetchMux answers a Fetch with MaxBytes of records.
func sizedFetchMux(calls chan<- Call) *Mux {
	m := NewMux(APIs())
	Route(m, func(_ context.Context, c *Call, req *kmsg.FetchRequest) Reply {
		calls <- *c
		return Reply{Body: fetchResponse([]*testRegion{nil}), Records: []Region{inMemory(int(req.MaxBytes))}}
	})
	return m
}

func wantFetched(t *testing.T, c *Client, version int16, size int) {
	t.Helper()
	resp, err := c.Do(t.Context(), &kmsg.FetchRequest{Version: version, MaxBytes: int32(size)})
	if err != nil {
		t.Fatal(err)
	}
	if got := resp.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches; !bytes.Equal(got, pattern(size)) {
		t.Errorf("version %d: %d bytes of records differ from the %d sent", version, len(got), size)
	}
}

func TestClientKeepsOneConnection(t *testing.T) {
	calls := make(chan Call, 3)
	c := serveTCP(t, ServerOptions{Mux: sizedFetchMux(calls)}).client()
	wantFetched(t, c, 4, 10)
	wantFetched(t, c, 18, 3<<20)
	wantFetched(t, c, 12, 0)
	if first, _, last := <-calls, <-calls, <-calls; first.ClientID != "peer" || first.Remote != last.Remote {
		t.Errorf("the calls came from %+v and %+v", first, last)
	}
}

func TestClientDropsAnUnusedLargeBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serveMem(t, ServerOptions{Mux: sizedFetchMux(make(chan Call, 3))}).client()
		wantFetched(t, c, 18, 1<<20)
		time.Sleep(responseBufferLife)
		wantFetched(t, c, 18, 10)
		if len(c.response) < 1<<20 {
			t.Errorf("the buffer shrank early, to %d bytes", len(c.response))
		}
		time.Sleep(time.Nanosecond)
		wantFetched(t, c, 18, 10)
		if len(c.response) != minResponseBuffer {
			t.Errorf("the buffer still has %d bytes", len(c.response))
		}
	})
}

func TestClientStopsWithItsContextAndDialsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serveMem(t, ServerOptions{Mux: newStage().Mux}).client()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := c.Do(ctx, &kmsg.FetchRequest{Version: 12, MaxWaitMillis: 5000})
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v, want the deadline after 1s", err, time.Since(start))
		}
		if _, err := c.Do(t.Context(), &kmsg.FetchRequest{Version: 12}); err != nil {
			t.Error(err)
		}
	})
}

func TestClientAwaitsNoAnswerToAcksZero(t *testing.T) {
	s := newStage()
	c := serveTCP(t, ServerOptions{Mux: s.Mux}).client()
	req := produceOf([]byte("silent"))
	req.Acks = 0
	if resp, err := c.Do(t.Context(), req); resp != nil || err != nil {
		t.Errorf("got %v, %v", resp, err)
	}
	if _, err := c.Do(t.Context(), metadataOf(12)); err != nil {
		t.Error(err)
	}
	s.expect(t, "silent", "metadata")
}

func TestClientRefusesBadResponses(t *testing.T) {
	const emptyBody = "\x00\x00\x00\x00\x00\x00\x00\x00"
	for name, tc := range map[string]struct{ response, cause string }{
		"another request's": {"\x00\x00\x00\x0c\x00\x00\x00\x09" + emptyBody, "correlation id 9 instead of 1"},
		"not Kafka's":       {"HTTP/1.1 400 Bad Request\r\n", "above the limit"},
		"without a header":  {"\x00\x00\x00\x00", "cannot read the response"},
		"without a body":    {"\x00\x00\x00\x04\x00\x00\x00\x01", "cannot read the response"},
		"cut off":           {"\x00\x00\x00\x0c\x00\x00", "EOF"},
		"followed by more":  {"\x00\x00\x00\x0c\x00\x00\x00\x01" + emptyBody + "xyz", "3 bytes follow"},
	} {
		t.Run(name, func(t *testing.T) {
			network := memnet.New()
			l := listen(t, network.Host("broker"), "broker:9092")
			var server sync.WaitGroup
			defer server.Wait()
			defer l.Close()
			server.Go(func() {
				if socket, err := l.Accept(); err == nil {
					_, _ = socket.Read(make([]byte, 100))
					_, _ = socket.Write([]byte(tc.response))
					socket.Close()
				}
			})
			_, err := NewClient(network.Host("client"), "broker:9092", "peer").Do(t.Context(), metadataOf(0))
			if err == nil || !strings.Contains(err.Error(), tc.cause) || !strings.Contains(err.Error(), "broker:9092") {
				t.Errorf("got %v, want the address and %q", err, tc.cause)
			}
		})
	}
}

func TestRefused(t *testing.T) {
	_, err := NewClient(memnet.New().Host("a"), "a:9092", "peer").Do(t.Context(), metadataOf(0))
	if !Refused(err) {
		t.Errorf("%v does not count as refused", err)
	}
	if Refused(context.DeadlineExceeded) {
		t.Error("a timeout counts as refused")
	}
}
