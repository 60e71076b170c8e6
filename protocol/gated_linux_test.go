package protocol

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
)

type shutGate struct{ net.Conn }

func (g shutGate) Socket() net.Conn { return g.Conn }
func (shutGate) AwaitWrite() error  { return os.ErrDeadlineExceeded }

func TestSendfileGoesPastAGateButWaitsForIt(t *testing.T) {
	l, err := TCP{}.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	socket, err := TCP{}.Dial(t.Context(), l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	sender := newFileSender(shutGate{socket})
	if sender == nil {
		t.Fatal("a gated socket has no way to sendfile")
	}
	if n, err := sender.writeMore([]byte("x")); n != 0 || !errors.Is(err, errNotReading) {
		t.Errorf("%d bytes went through a shut gate: %v", n, err)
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
	if l, err = (TCP{}).Listen(addr); err != nil {
		t.Fatal(err)
	}
	l.Close()
}
