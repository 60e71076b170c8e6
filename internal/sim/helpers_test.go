package sim

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/record"
)

// words splits a string, so that a log can be written as "a b c".
func words(s string) []string { return strings.Fields(s) }

func wantLog(t *testing.T, what string, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, words(want)) {
		t.Fatalf("%s: got %q, want %q", what, strings.Join(got, " "), want)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// inFlight is a produce that has been sent and may still be waiting.
type inFlight struct {
	done   chan struct{}
	offset int64
	err    error
}

// produceAll starts an acks=-1 write, and returns when the cluster has done all it can at once.
func produceAll(m *Machine, topic string, timeout time.Duration, header record.BatchHeader, value string) *inFlight {
	w := &inFlight{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.offset, w.err = m.Send(ProduceRequest(topic, -1, timeout, header, value))
	}()
	letEventsRun()
	return w
}

func (w *inFlight) waiting() bool {
	select {
	case <-w.done:
		return false
	default:
		return true
	}
}

func (w *inFlight) result() error {
	<-w.done
	return w.err
}

// letEventsRun lets everything happen that waits for no timeout.
func letEventsRun() { time.Sleep(50 * time.Millisecond) }

var plain = record.Plain(record.None)

// isolate cuts each of the given nodes off from every other.
func (c *Cluster) isolate(nodeIDs ...ids.Node) {
	for _, id := range nodeIDs {
		for _, other := range c.Machines() {
			if other.ID != id {
				c.Cut(id, other.ID)
			}
		}
	}
}

// skipIfShort keeps a long story out of `make race`, where it would take a minute. `make test` runs it.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("a long story")
	}
}
