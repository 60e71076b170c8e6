package kserve_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/goleak"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

// descriptors counts the process's open files, where the system shows them.
func descriptors(t *testing.T) int {
	if runtime.GOOS == "windows" {
		return 0
	}
	open, err := os.ReadDir("/dev/fd")
	must.NoError(t, err)
	return len(open)
}

func TestStartingAndClosingLeavesNothing(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	cycle := func(i int) {
		brokers := 1 + i%2*2
		c, err := kserve.Start(t.Context(), kserve.Brokers(brokers), kserve.Topic("t", 2, brokers), kserve.HTTP("127.0.0.1:0"))
		must.NoError(t, err)
		b := c.Broker(1)
		faults := []func() error{b.Kill, b.Pause, b.Restart, b.FillDisk, b.Stop, b.CutFromClients, c.Reset}
		must.NoError(t, faults[i%len(faults)]())
		must.NoError(t, c.Close())
	}
	cycle(0) // the runtime opens its poller
	cycles := 200
	if testing.Short() {
		cycles = 14 // each fault with each size
	}
	goroutines, open := goleak.IgnoreCurrent(), descriptors(t)
	for i := range cycles {
		cycle(i)
	}
	goleak.VerifyNone(t, goroutines)
	if now := descriptors(t); now > open {
		t.Errorf("%d descriptors are open, and %d were", now, open)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	kept, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	taken := kservetest.New(t, kserve.DataDir(kept)).Addrs()[0]
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for want, options := range map[string][]kserve.Option{
		"Brokers(0)":                      {kserve.Brokers(0)},
		`num.partitions="x" (kserve.Set)`: {kserve.Set("num.partitions", "x")},
		"NAME=VALUE":                      {kserve.Topic("t", 1, 1, "compact")},
		"kserve.Topic":                    {kserve.Topic("t", 1, 3)},
		"kserve.Seed:2":                   {kserve.Seed("topics:\n  - title: t")},
		"leave out DataDir":               {kserve.InMemory(), kserve.DataDir(kept)},
		"cannot bind":                     {kserve.Listen(taken)},
		kept:                              {kserve.DataDir(kept)},
	} {
		if _, err := kserve.Start(t.Context(), options...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestTheContextBoundsOnlyTheStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c, err := kserve.Start(ctx, kserve.Topic("t", 1, 1))
	must.NoError(t, err)
	defer c.Close()
	cancel()
	must.NoError(t, write(t, newClient(t, c), "after"))

	// The other voters never come.
	voters := kserve.Set("controller.quorum.voters", "1@127.0.0.1:1,2@127.0.0.1:2,3@127.0.0.1:3")
	if _, err := kserve.Start(ctx, kserve.InMemory(), voters); err == nil {
		t.Error("a cluster without a quorum has started")
	}
}

func TestADataDirOutlastsItsCluster(t *testing.T) {
	var log bytes.Buffer
	options := []kserve.Option{kserve.DataDir(t.TempDir()), kserve.Brokers(2), kserve.Topic("t", 1, 2), kserve.Logger(slog.New(slog.NewTextHandler(&log, nil)))}
	first := kservetest.New(t, options...)
	client := newClient(t, first)
	must.NoError(t, write(t, client, "kept"))
	client.Close()
	must.NoError(t, first.Close())
	if !strings.Contains(log.String(), "topic t created") {
		t.Errorf("the logger got:\n%s", &log)
	}
	wantValues(t, kservetest.New(t, options...), "kept")
}

func TestTheHTTPAPIIsServedOnRequest(t *testing.T) {
	if addr := kservetest.New(t).HTTPAddr(); addr != "" {
		t.Errorf("HTTP is served at %s", addr)
	}
	c := kservetest.New(t, kserve.InMemory(), kserve.HTTP("127.0.0.1:0"), kserve.User("alice", "secret"))
	client := &http.Client{Transport: &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}}
	for token, want := range map[string]int{"a guess": http.StatusUnauthorized, c.HTTPToken(): http.StatusOK} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.HTTPAddr()+"/api/v1/faults", nil)
		must.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := client.Do(req)
		must.NoError(t, err)
		resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("got %s, want %d", resp.Status, want)
		}
	}
}

func TestASeededUserLogsIn(t *testing.T) {
	c := kservetest.New(t, kserve.User("admin", "secret"), kserve.Seed("users: [{name: alice, password: wonderland}]"))
	for password, good := range map[string]bool{"wonderland": true, "secret": false} {
		client := newClient(t, c, kgo.SASL(scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism()))
		if err := client.Ping(t.Context()); (err == nil) != good {
			t.Errorf("with %s: %v", password, err)
		}
	}
}
