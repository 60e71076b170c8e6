package api

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/web"
)

// beginPolled returns the path of a new trace.
func (s served) beginPolled() string {
	s.t.Helper()
	answer := s.ask("POST /api/v1/traces")
	var trace PolledTrace
	if err := json.Unmarshal([]byte(strings.TrimPrefix(answer, "201 ")), &trace); err != nil {
		s.t.Fatalf("beginning a trace: %s", answer)
	}
	return "/api/v1/traces/" + trace.ID
}

func TestAPolledTraceLastsWhileItIsPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, new(process), web.Guard{})
		path := s.beginPolled()
		for range 3 {
			time.Sleep(traceLease - 1)
			began := time.Now()
			if got := s.ask("GET " + path); got != "200 " || time.Since(began) > 0 {
				t.Fatalf("got %q after %v, want no events at once", got, time.Since(began))
			}
		}
		time.Sleep(traceLease + 1)
		if got := s.ask("GET " + path); !strings.HasPrefix(got, "404 the trace has ended") {
			t.Errorf("after the lease: %q", got)
		}
	})
}

func TestAPolledTraceGivesItsPlaceBack(t *testing.T) {
	for name, end := range map[string]func(s served, path string){
		"deleted":            func(s served, path string) { s.ask("DELETE " + path) },
		"forgotten":          func(served, string) { time.Sleep(traceLease + 1) },
		"the console closes": func(s served, _ string) { s.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			p := new(process)
			s := start(t, p, web.Guard{})
			path := s.beginPolled()
			for full := error(nil); full == nil; {
				_, full = p.Trace(trace.Filter{})
			}
			end(s, path)
			if _, err := p.Trace(trace.Filter{}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
