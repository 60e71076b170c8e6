package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/protocol"
)

// process notes the changes that it is asked for. Each takes as long as slow, and ends with err.
type process struct {
	notReady, notStarted, err error
	slow                      time.Duration
	tracer                    *trace.Tracer
	makeTracer                sync.Once
	asked                     string
}

func (p *process) Ready() error              { return p.notReady }
func (p *process) Started() error            { return p.notStarted }
func (p *process) Inspect() *inspect.Cluster { return nil }
func (p *process) OutOfTouch() error         { return nil }
func (p *process) Bound() []string           { return nil }
func (p *process) Actions() []fault.Action   { return nil }
func (p *process) Faults() []fault.Fault     { return nil }

func (p *process) change(ctx context.Context, format string, args ...any) error {
	select {
	case <-time.After(p.slow):
		p.asked = fmt.Sprintf(format, args...)
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) Inject(ctx context.Context, f fault.Fault) (fault.Fault, error) {
	f.ID = 7
	return f, p.change(ctx, "inject %s", f.Kind)
}

func (p *process) Heal(ctx context.Context, id int) error { return p.change(ctx, "heal %d", id) }
func (p *process) HealAll(ctx context.Context) error      { return p.change(ctx, "heal all") }
func (p *process) Reset(ctx context.Context) error        { return p.change(ctx, "reset") }
func (p *process) ForceReset(ctx context.Context) error   { return p.change(ctx, "force reset") }
func (p *process) Advertise(ctx context.Context, listener string, addrs []string) error {
	return p.change(ctx, "advertise %s %s", listener, addrs)
}

func (p *process) Restart(ctx context.Context, id ids.Node) error {
	return p.change(ctx, "restart %d", id)
}

func (p *process) MoveLeader(ctx context.Context, topic string, partition int32, to ids.Node) error {
	return p.change(ctx, "move %s-%d to %d", topic, partition, to)
}

func (p *process) Trace(f trace.Filter) (*trace.Trace, error) {
	p.asked = fmt.Sprintf("trace %+v", f)
	p.makeTracer.Do(func() { p.tracer = trace.NewTracer(protocol.APIs()) })
	return p.tracer.Start(f)
}

// unsecured is the security of a cluster in which nothing is secured.
type unsecured struct{}

func (unsecured) Known() web.Verdict                  { return web.Verdict{Access: web.Open} }
func (unsecured) Current(context.Context) web.Verdict { return web.Verdict{Access: web.Open} }
func (unsecured) Tokens() web.Tokens                  { return web.Tokens{} }

// served is an API on a network of its own.
type served struct {
	*web.Server
	t    *testing.T
	host *memnet.Host
}

func start(t *testing.T, p Process, g web.Guard) served {
	t.Helper()
	host := memnet.New().Host("h")
	l, err := host.Listen("h:80")
	if err != nil {
		t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	s := web.New(l, logger)
	g.Security = unsecured{}
	s.Serve(New(s, g, p, logger).AddRoutes)
	t.Cleanup(s.Close)
	return served{s, t, host}
}

// send takes a request as "METHOD PATH [BODY]", and headers as "Name: value".
func (s served) send(ctx context.Context, request string, headers ...string) (*http.Response, error) {
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(ctx, method, "http://localhost:9080"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	transport := http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.host.Dial(ctx, "h:80") }}
	return transport.RoundTrip(req)
}

// ask returns the answer as "STATUS BODY", with only the message of a [Failure].
func (s served) ask(request string, headers ...string) string {
	s.t.Helper()
	resp, err := s.send(s.t.Context(), request, headers...)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	if failure := new(Failure); json.Unmarshal(body, failure) == nil && failure.Message != "" {
		body = []byte(failure.Message)
	}
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func TestHealthIsOpenToAll(t *testing.T) {
	noQuorum := errors.New("no quorum")
	for _, tc := range []struct {
		notReady   error
		path, want string
	}{
		{nil, "/healthz", "200 ok\n"},
		{nil, "/readyz", "200 ready\n"},
		{noQuorum, "/healthz", "200 ok\n"},
		{noQuorum, "/readyz", "503 not ready: no quorum\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := start(t, &process{notReady: tc.notReady, notStarted: tc.notReady}, web.Guard{Token: "secret"})
			if got := s.ask("GET "+tc.path, "Host: other.test", "Origin: http://another.test"); got != tc.want {
				t.Errorf("%s: got %q, want %q", tc.path, got, tc.want)
			}
		})
	}
}
