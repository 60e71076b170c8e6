package protocol

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

type shutGate struct{ net.Conn }

func (g shutGate) Socket() net.Conn { return g.Conn }
func (shutGate) AwaitWrite() error  { return os.ErrDeadlineExceeded }

// loopback returns a socket whose peer reads nothing.
func loopback(t *testing.T) net.Conn {
	t.Helper()
	l, err := TCP{}.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	socket, err := TCP{}.Dial(t.Context(), l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func TestSendfileGoesPastAGateButWaitsForIt(t *testing.T) {
	sender := newFileSender(shutGate{loopback(t)})
	if sender == nil {
		t.Fatal("a gated socket has no way to sendfile")
	}
	if n, err := sender.sendFile(onDisk(t, 1).file, fileOffset, 1); n != 0 || !errors.Is(err, errNotReading) {
		t.Errorf("%d bytes went through a shut gate: %v", n, err)
	}
}

func TestASocketIsCorkedFromARegionUntilTheFlush(t *testing.T) {
	socket := loopback(t)
	out := output{unsent: &NewServer(ServerOptions{}).toClients, served: new(atomic.Bool), socket: socket, buffers: new(bufferPool), files: newFileSender(socket)}
	want := func(when string, cork int) {
		t.Helper()
		var got int
		var err error
		closed := out.files.socket.Control(func(fd uintptr) { got, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK) })
		if err = errors.Join(closed, err); err != nil || got != cork {
			t.Errorf("%s, TCP_CORK is %d (%v), want %d", when, got, err, cork)
		}
	}
	for _, version := range []int16{11, 12} { // without and with bytes after the region
		region := onDisk(t, sendfileBytes)
		a := answer{version: version}
		a.Body, a.Records = fetchResponse([]*testRegion{region}), []Region{region}
		if err := out.send(&a); err != nil {
			t.Fatal(err)
		}
		want("after a region", 1)
		if err := out.flush(); err != nil {
			t.Fatal(err)
		}
		want("after the flush", 0)
	}
}

func TestAReservedPortRefusesDialsAndCanBeTakenBack(t *testing.T) {
	l, err := TCP{}.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := l.Addr().String()
	l.Close()
	reservation, err := TCP{}.Reserve(addr)
	if err != nil {
		t.Fatal(err)
	}
	defer reservation.Close()
	if _, err := (TCP{}).Dial(t.Context(), addr); !Refused(err) {
		t.Errorf("a dial gives %v, want a refusal", err)
	}
	fromThere := net.Dialer{LocalAddr: l.Addr()}
	if _, err := fromThere.DialContext(t.Context(), "tcp", addr); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("taking the port gives %v, want it in use", err)
	}
	l, err = (TCP{}).Listen(addr)
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}
