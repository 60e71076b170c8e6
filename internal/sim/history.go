package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

// maxHistory bounds the lines kept. The oldest go first.
const maxHistory = 5000

// History is what the test did and what the nodes logged, in order and with simulated times.
type History struct {
	start time.Time
	mu    sync.Mutex
	lines []string
}

// newHistory returns a history that is printed if the test fails.
func newHistory(t *testing.T) *History {
	h := &History{start: time.Now()}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("history:\n" + h.String())
		}
	})
	return h
}

// Add records something that the test did.
func (h *History) Add(format string, args ...any) { h.add(">>>", fmt.Sprintf(format, args...)) }

func (h *History) add(who, what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.lines) == maxHistory {
		h.lines = h.lines[1:]
	}
	h.lines = append(h.lines, fmt.Sprintf("%9.3fs %-4s %s", time.Since(h.start).Seconds(), who, what))
}

func (h *History) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.lines, "\n")
}

// logger returns a logger whose lines go into the history under the name of a host.
func (h *History) logger(host string) *slog.Logger { return slog.New(nodeLog{h, host}) }

type nodeLog struct {
	history *History
	who     string
}

func (l nodeLog) Enabled(context.Context, slog.Level) bool { return true }
func (l nodeLog) WithAttrs([]slog.Attr) slog.Handler       { return l }
func (l nodeLog) WithGroup(string) slog.Handler            { return l }

func (l nodeLog) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += " " + a.String()
		return true
	})
	l.history.add(l.who, line)
	return nil
}
