package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestATraceOutlastsARestartUntilItNeedsAToken(t *testing.T) {
	statuses := []int{http.StatusOK, http.StatusServiceUnavailable, http.StatusOK, http.StatusUnauthorized}
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status := statuses[min(int(calls.Add(1)), len(statuses))-1]
		w.WriteHeader(status)
		if status != http.StatusOK {
			fmt.Fprintln(w, `{"message":"not now"}`)
		}
	}))
	defer server.Close()
	err := (&traceCommand{httpFlags: httpFlags{HTTP: server.URL, Token: "open-sesame-0123456789"}}).Run()
	if !errors.Is(err, errNoToken) || int(calls.Load()) != len(statuses) {
		t.Errorf("ended after %d calls with %v", calls.Load(), err)
	}
}

func TestATraceOfErrorsPrintsOnlyWhatFailed(t *testing.T) {
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.HTTP("127.0.0.1:0"), kserve.Topic("orders", 1, 1))
	trace := caller{t, ""}.command("trace --errors --api CreateTopics --http " + cluster.HTTPAddr())
	output, err := trace.StdoutPipe()
	must.NoError(t, err)
	trace.Stderr = trace.Stdout
	must.NoError(t, trace.Start())
	defer func() {
		_ = trace.Process.Kill() // It fails only if the trace has ended already.
		_ = trace.Wait()
	}()
	lines := bufio.NewScanner(output)
	expectLine := func(want string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("the trace prints %q, want %q", lines.Text(), want)
		}
	}

	expectLine("tracing")
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.ok("topics create new", "")
	c.fails("topics create orders", "exists")
	expectLine("errors=TOPIC_ALREADY_EXISTS")
}
