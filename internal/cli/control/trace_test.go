package control

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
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
	err := (&traceCommand{Client: Client{HTTP: server.URL, Token: "open-sesame-0123456789"}}).Run()
	if !errors.Is(err, errNoToken) || int(calls.Load()) != len(statuses) {
		t.Errorf("ended after %d calls with %v", calls.Load(), err)
	}
}

func TestATracedClientCannotSteerTheTerminal(t *testing.T) {
	event := `{"time":"` + time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.Local).Format(time.RFC3339Nano) + `","broker":2,"client_id":"é\u001b[2J\n",` +
		`"api":"Produce","version":9,"duration_ms":1.26,"topics":["a","b,c"],"errors":["X"],"fault":3,"closed":true,"lost":4,` +
		"\"request\":{\"id\":\"\u009b\u202e\U000e0001\"},\"response\":{}}"
	const want = `(4 requests are missing here, as the trace was read too slowly)
03:04:05.006 broker=2 client="é\x1b[2J\n" Produce v9 topics=a,"b,c" 1.3ms errors=X fault=3 closed
  > {"id":"\u009b\u202e\udb40\udc01"}
  < {}`
	if got, err := (&traceCommand{Verbose: true}).format([]byte(event)); got != want || err != nil {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
	}
}
