package protocol

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/memnet"
)

func TestClientsCannotUseUpTheBrokersConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveMem(t, ServerOptions{Mux: emptyMux(), Connections: ConnectionLimits{Clients: 2, Peers: 2, Remedy: "raise it"}})
		ask := func(clientID string) rawConn {
			c := s.dial()
			c.send(frameFrom(clientID, 1, metadataOf(1)))
			return c
		}
		ask(PeerClientPrefix + "1").receive(1)
		first := ask("client")
		first.receive(1)
		ask("client").receive(1)

		began := time.Now()
		ask("client").wantClosed()
		s.wantLog("room for 2 connections of clients: raise it")
		displaced := s.dial()
		ask(PeerClientPrefix + "2").receive(1)
		displaced.wantClosed()
		ask(PeerClientPrefix + "3").wantClosed()
		if took := time.Since(began); took > 0 {
			t.Errorf("the refusals took %v", took)
		}
		s.dial().wantClosed()
		if took := time.Since(began); took != identifyTimeout {
			t.Errorf("a silent connection without a seat was closed after %v, want %v", took, identifyTimeout)
		}

		first.Close()
		synctest.Wait()
		ask("client").receive(1)
	})
}

func TestLoneBrokerRefusesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveMem(t, ServerOptions{Mux: emptyMux(), Connections: ConnectionLimits{Clients: 1}})
		seated, began := s.dial(), time.Now()
		s.dial().wantClosed()
		seated.send(frameOf(1, metadataOf(1)))
		seated.receive(1)
		if took := time.Since(began); took > 0 {
			t.Errorf("the refusal took %v", took)
		}
	})
}

func TestLimitedListenerDisplacesTheSilentAndThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, log := memnet.New(), &syncBuffer{}
		l := Limited(listen(t, network.Host("node"), "node:80"), 2, "raise it", slog.New(slog.NewTextHandler(log, nil)))
		defer l.Close()
		echo := func(c net.Conn) {
			defer c.Close()
			_, _ = io.Copy(c, c) // It ends with the connection.
		}
		go func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				go echo(c)
			}
		}()
		s := &testServer{t: t, dialer: network.Host("client"), addr: "node:80", log: log}
		talk := func() rawConn {
			c := s.dial()
			c.send(sized([]byte{0, 0, 0, 1}))
			c.receive(1)
			return c
		}
		first, silent := talk(), s.dial()
		talk()
		silent.wantClosed()
		s.dial().wantClosed()
		s.wantLog("room for 2 connections: raise it")
		first.Close()
		synctest.Wait()
		talk()
	})
}
