package protocol

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// warningInterval keeps a client that reconnects in a loop from flooding the log.
	warningInterval = time.Second
	// maxWarnings is how many different warnings are logged in one interval.
	maxWarnings = 20
)

// Warnings logs what clients do wrong, without letting them fill the log. It is safe for
// concurrent use.
type Warnings struct {
	Logger *slog.Logger

	mu         sync.Mutex
	until      time.Time
	logged     map[string]bool // the kinds logged in the interval that ends then
	suppressed int             // warnings dropped since the last one
}

// Warn logs one line of a kind in each interval, so that one client's mistake does not hide
// another's. The next line counts those that were dropped.
func (w *Warnings) Warn(kind, message string, attrs ...slog.Attr) {
	now := time.Now()
	w.mu.Lock()
	if !now.Before(w.until) {
		w.until, w.logged = now.Add(warningInterval), map[string]bool{}
	}
	if w.logged[kind] || len(w.logged) == maxWarnings {
		w.suppressed++
		w.mu.Unlock()
		return
	}
	if w.suppressed > 0 {
		attrs = append(attrs, slog.Int("suppressed", w.suppressed))
	}
	w.logged[kind], w.suppressed = true, 0
	w.mu.Unlock()
	w.Logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
}
