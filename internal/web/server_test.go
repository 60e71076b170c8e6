package web

import (
	"fmt"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/memnet"
)

func listen(t *testing.T, host *memnet.Host) *Server {
	t.Helper()
	l, err := host.Listen("h:80")
	if err != nil {
		t.Fatal(err)
	}
	return New(l, slog.New(slog.DiscardHandler))
}

func TestAServerThatNeverServedFreesItsPort(t *testing.T) {
	host := memnet.New().Host("h")
	for range 2 {
		listen(t, host).Close()
	}
}

func TestAStalledClientIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := memnet.New().Host("h")
		s := listen(t, host)
		s.Serve()
		defer s.Close()
		conn, err := host.Dial(t.Context(), "h:80")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		began := time.Now()
		fmt.Fprint(conn, "GET / HTTP/1.1\r\n")
		_, _ = io.Copy(io.Discard, conn)
		if waited := time.Since(began); waited != RequestTimeout {
			t.Errorf("dropped after %v, want %v", waited, RequestTimeout)
		}
	})
}
