package protocol

import (
	"bytes"
	"context"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRequestHeaders(t *testing.T) {
	calls := make(chan Call, 1)
	m := NewMux(APIs())
	Route(m, func(_ context.Context, c *Call, req *kmsg.MetadataRequest) Reply {
		calls <- *c
		return Reply{Body: req.ResponseKind()}
	})
	c := serveTCP(t, ServerOptions{Mux: m}).dial()

	const classic, flexible = "\x00\x03\x00\x00\x00\x00\x00\x07", "\x00\x03\x00\x09\x00\x00\x00\x07"
	for _, tc := range []struct{ name, frame, clientID string }{
		{"classic", classic + "\x00\x02ab" + "\x00\x00\x00\x00", "ab"},
		{"null client id", classic + "\xff\xff" + "\x00\x00\x00\x00", ""},
		{"flexible", flexible + "\x00\x02cd\x00" + "\x00\x01\x00\x00\x00", "cd"},
		{"tagged header", flexible + "\x00\x02ef\x01\x05\x02xy" + "\x00\x01\x00\x00\x00", "ef"},
		{"librdkafka's three bytes left over", flexible + "\x00\x02gh\x00" + "\x00\x00\x00\x00\x01\x00\x00\x00", "gh"},
	} {
		c.send(sized([]byte(tc.frame)))
		c.receive(7)
		call := <-calls
		if call.ClientID != tc.clientID || call.Listener != "PLAINTEXT" ||
			call.Remote.String() != c.LocalAddr().String() || call.Local.String() != c.RemoteAddr().String() {
			t.Errorf("%s: the handler got %+v", tc.name, call)
		}
	}
}

func TestResponseHeaders(t *testing.T) {
	c := serveTCP(t, ServerOptions{Mux: emptyMux()}).dial()
	for name, tc := range map[string]struct {
		req  kmsg.Request
		tags []byte
	}{
		"classic":              {req: metadataOf(8)},
		"flexible":             {req: metadataOf(9), tags: []byte{0}},
		"flexible ApiVersions": {req: &kmsg.ApiVersionsRequest{Version: 5}},
	} {
		c.send(frameOf(1, tc.req))
		if got, want := c.receive(1), tc.req.ResponseKind().AppendTo(tc.tags); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", name, got, want)
		}
	}
}

func TestTooNewApiVersionsGetsTheRangeInVersionZero(t *testing.T) {
	c := serveTCP(t, ServerOptions{Mux: emptyMux()}).dial()
	c.send(sized([]byte("\x00\x12\x00\x06\x00\x00\x00\x01\x7f\xff unreadable")), frameOf(2, metadataOf(0)))
	if got, want := c.receive(1), []byte{0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 5}; !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	c.receive(2)
}

func TestBadRequestClosesOnlyItsConnection(t *testing.T) {
	oldProduce := produceOf(nil)
	oldProduce.Version = 2
	crowded := produceOf(nil)
	crowded.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, maxEntries)
	whole := frameOf(2, produceOf(pattern(100)))

	for name, tc := range map[string]struct {
		frame []byte
		cause string
	}{
		"negative size":         {[]byte{0xff, 0xff, 0xff, 0xff}, "-1 bytes cannot hold a header"},
		"size below a header":   {[]byte{0, 0, 0, 9}, "9 bytes cannot hold a header"},
		"size above the limit":  {[]byte{0, 0x80, 0, 1}, "above socket.request.max.bytes"},
		"size above the API's":  {[]byte{0, 0x40, 0, 1, 0, 3}, "Metadata request of 4194305 bytes"},
		"unknown key":           {[]byte{0, 0, 0, 10, 0x7f, 0}, "API key 32512"},
		"negative key":          {[]byte{0, 0, 0, 10, 0xff, 0xff}, "API key -1"},
		"key without a handler": {[]byte{0, 0, 0, 10, 0, 2}, "(ListOffsets) is not served"},
		"version too new":       {frameOf(2, metadataOf(14)), "Metadata version 14"},
		"version too old":       {frameOf(2, oldProduce), "Produce version 2 is too old"},
		"TLS":                   {[]byte{0x16, 3, 1, 2, 0}, "the client speaks TLS"},
		"HTTP":                  {[]byte("GET / HTTP/1.1\r\n"), "the client speaks HTTP"},
		"negative ApiVersions":  {[]byte{0, 0, 0, 10, 0, 18, 0xff, 0xff}, "ApiVersions version -1"},
		"client id cut short":   {sized([]byte("\x00\x03\x00\x00\x00\x00\x00\x02\x00\x09ab")), "header is cut short"},
		"endless header tags":   {sized([]byte("\x00\x03\x00\x09\x00\x00\x00\x02\x00\x00\xff\xff\xff\xff\x0f")), "header is cut short"},
		"list beyond the frame": {sized([]byte("\x00\x03\x00\x00\x00\x00\x00\x02\x00\x04test\x7f\xff\xff\xff")), "cannot read a Metadata request"},
		"records cut short":     {sized(whole[4:80]), "cannot read a Produce request"},
		"too many partitions":   {frameOf(2, crowded), "more than 200000 topics and partitions"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveTCP(t, ServerOptions{Mux: emptyMux(), MaxFrameBytes: 8 << 20})
			healthy, bad := s.dial(), s.dial()
			bad.send(frameOf(1, metadataOf(0)), tc.frame)
			bad.receive(1)
			bad.wantClosed()
			s.wantLog(tc.cause)
			s.wantLog("client=" + bad.LocalAddr().String() + " client_id=test")
			healthy.send(frameOf(3, metadataOf(0)))
			healthy.receive(3)
		})
	}
}

func TestFrameAtTheLimitIsServed(t *testing.T) {
	frame := frameOf(1, produceOf(pattern(10_000)))
	c := serveTCP(t, ServerOptions{Mux: emptyMux(), MaxFrameBytes: len(frame) - sizeBytes}).dial()
	c.send(frame)
	c.receive(1)
}

func TestLimitsAllowAHundredThousandPartitions(t *testing.T) {
	fetch, produce := &kmsg.FetchRequest{Version: 18}, &kmsg.ProduceRequest{Version: 13, Acks: 1}
	for range 100_000 {
		fetch.Topics = append(fetch.Topics, kmsg.FetchRequestTopic{
			Partitions: []kmsg.FetchRequestTopicPartition{{ReplicaDirectoryID: [16]byte{1}, HighWatermark: 1}},
		})
		produce.Topics = append(produce.Topics, produceOf(nil).Topics[0])
	}
	c := serveTCP(t, ServerOptions{Mux: emptyMux()}).dial()
	c.send(frameOf(1, fetch), frameOf(2, produce))
	c.receive(1)
	c.receive(2)
}

func TestWarningsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveMem(t, ServerOptions{Mux: emptyMux()})
		for _, pause := range []time.Duration{0, 0, warningInterval - 1, 1} {
			time.Sleep(pause)
			c := s.dial()
			c.send([]byte("GET / HTTP/1.1\r\n"))
			c.wantClosed()
		}
		if lines := strings.Count(s.log.String(), "\n"); lines != 2 {
			t.Errorf("logged %d lines, want 2", lines)
		}
		s.wantLog("suppressed=2")
	})
}

func TestAdvertisedIsWhatIsRouted(t *testing.T) {
	want := []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: 0, MinVersion: 0, MaxVersion: 13},
		{ApiKey: 1, MinVersion: 4, MaxVersion: 18},
		{ApiKey: 3, MinVersion: 0, MaxVersion: 13},
		{ApiKey: 18, MinVersion: 0, MaxVersion: 5},
	}
	if got := emptyMux().Advertised(new(Call)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestKmsgKnowsEveryServedVersion(t *testing.T) {
	for key, row := range APIs() {
		if row.MaxVersion > key.Request().MaxVersion() {
			t.Errorf("%s is served up to %d, but kmsg stops at %d", key.Name(), row.MaxVersion, key.Request().MaxVersion())
		}
	}
}

func TestRoutePanicsOnMisuse(t *testing.T) {
	for name, route := range map[string]func(*Mux){
		"an API without a row": answerEmpty[*kmsg.StopReplicaRequest],
		"a second handler":     answerEmpty[*kmsg.MetadataRequest],
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("Route did not panic")
				}
			}()
			route(emptyMux())
		})
	}
}

// scriptedSocket is a client that sends its input, discards the answers and hangs up.
type scriptedSocket struct {
	net.Conn
	input  *bytes.Reader
	writes int
}

func (s *scriptedSocket) Read(p []byte) (int, error) { return s.input.Read(p) }
func (s *scriptedSocket) Write(p []byte) (int, error) {
	s.writes++
	return len(p), nil
}
func (*scriptedSocket) Close() error                     { return nil }
func (*scriptedSocket) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*scriptedSocket) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*scriptedSocket) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedSocket) SetWriteDeadline(time.Time) error { return nil }

func FuzzRequests(f *testing.F) {
	f.Add(frameOf(1, metadataOf(12)))
	f.Add(frameOf(1, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}))
	f.Add(frameOf(1, &kmsg.FetchRequest{Version: 15}))
	f.Add(append(frameOf(1, produceOf(pattern(5000))), frameOf(2, &kmsg.ApiVersionsRequest{Version: 6})...))
	mux := emptyMux()
	RouteLogin(mux)
	f.Fuzz(func(t *testing.T, stream []byte) {
		s := NewServer(ServerOptions{Mux: mux})
		defer s.Close()
		newConn(s, "", &acceptedConn{Conn: &scriptedSocket{input: bytes.NewReader(stream)}}).serve(nil)
		if used := s.clients.inUse() + s.peers.inUse(); used != 0 {
			t.Errorf("%d bytes of the budget were not given back", used)
		}
	})
}

func TestNoForwardedAPIReservesMemoryForAListing(t *testing.T) {
	for key, api := range APIs() {
		if api.Forwarded && api.Listing {
			t.Errorf("%s would keep the listings' budget from Metadata while it waits for a controller", key.Name())
		}
	}
}
