package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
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
