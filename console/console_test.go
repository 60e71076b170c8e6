package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/internal/memnet"
)

type process struct{ notReady error }

func (p process) Ready() error { return p.notReady }

func start(t *testing.T, p Process) *memnet.Host {
	t.Helper()
	host := memnet.New().Host("h")
	l, err := host.Listen("h:80")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(Serve(l, p, slog.New(slog.DiscardHandler)).Close)
	return host
}

func TestRoutes(t *testing.T) {
	waiting := process{errors.New("no quorum")}
	for _, tc := range []struct {
		process    process
		path, want string
	}{
		{process{}, "/healthz", "200 ok\n"},
		{process{}, "/readyz", "200 ready\n"},
		{waiting, "/healthz", "200 ok\n"},
		{waiting, "/readyz", "503 not ready: no quorum\n"},
		{process{}, "/other", "404 404 page not found\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			host := start(t, tc.process)
			client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
				return host.Dial(ctx, addr)
			}}}
			resp, err := client.Get("http://h" + tc.path)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			if got := fmt.Sprintf("%d %s", resp.StatusCode, body); err != nil || got != tc.want {
				t.Errorf("%s: got %q, %v, want %q", tc.path, got, err, tc.want)
			}
		})
	}
}

func TestAStalledClientIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, err := start(t, process{}).Dial(t.Context(), "h:80")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		began := time.Now()
		fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\n")
		_, _ = io.Copy(io.Discard, conn)
		if waited := time.Since(began); waited != requestTimeout {
			t.Errorf("dropped after %v, want %v", waited, requestTimeout)
		}
	})
}
