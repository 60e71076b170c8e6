package coordinator_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
)

const topic = metadata.OffsetsTopic

// wordList is a machine that remembers the key of each record.
type wordList struct{ words []string }

func (m *wordList) Replay(e coordinator.Entry) error {
	m.words = append(m.words, string(e.Key))
	return nil
}

func (*wordList) ReplayMarker(int64, bool)         {}
func (*wordList) Loaded(*coordinator.Event)        {}
func (*wordList) TopicsChanged(*coordinator.Event) {}

type fixture struct {
	*coordinatortest.Broker
	t       *testing.T
	runtime *coordinator.Runtime[*wordList]
}

func withRuntime(t *testing.T, test func(*testing.T, fixture)) {
	synctest.Test(t, func(t *testing.T) {
		b := coordinatortest.NewBroker(t)
		runtime := coordinator.New(b.Options(topic), func() *wordList { return new(wordList) })
		b.Start(runtime)
		test(t, fixture{b, t, runtime})
	})
}

// request starts an event, and returns the channel that will get its outcome.
func (f fixture) request(event func(*coordinator.Event) error) chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := coordinator.Run(f.t.Context(), f.runtime, 0, func(_ *wordList, e *coordinator.Event) (any, error) { return nil, event(e) })
		outcome <- err
	}()
	synctest.Wait()
	return outcome
}

func (f fixture) add(word string) chan error {
	return f.request(func(e *coordinator.Event) error { return e.Append(coordinator.Record{Key: []byte(word)}) })
}

func (f fixture) wantOutcome(outcome chan error, want error) {
	f.t.Helper()
	if err := <-outcome; !errors.Is(err, want) {
		f.t.Errorf("the request ended with %v, want %v", err, want)
	}
}

func (f fixture) wantWords(want ...string) {
	f.t.Helper()
	var got []string
	coordinator.Peek(f.runtime, 0, func(m *wordList, _ *coordinator.Event) { got = m.words })
	if !slices.Equal(got, want) {
		f.t.Errorf("the machine holds %q, want %q", got, want)
	}
}

func TestRepliesAndEffectsWaitForTheCommit(t *testing.T) {
	withRuntime(t, func(t *testing.T, f fixture) {
		for _, word := range []string{"a", "b"} {
			release := f.HoldCommits(topic)
			write := f.add(word)
			effects := make(chan struct{}, 1)
			read := f.request(func(e *coordinator.Event) error {
				e.Then(func(context.Context, coordinator.Handle) { effects <- struct{}{} })
				return nil
			})
			if len(write)+len(read)+len(effects) > 0 {
				t.Fatalf("before the commit: %d writes, %d reads and %d effects", len(write), len(read), len(effects))
			}
			release()
			f.wantOutcome(write, nil)
			f.wantOutcome(read, nil)
			<-effects
		}
		f.wantWords("a", "b")
	})
}

func TestAWriteThatTimesOutMayStillTakeEffect(t *testing.T) {
	withRuntime(t, func(_ *testing.T, f fixture) {
		release := f.HoldCommits(topic)
		f.wantOutcome(f.add("a"), kerr.CoordinatorNotAvailable)
		time.Sleep(time.Hour)
		release()
		f.wantOutcome(f.add("b"), nil)
		f.wantWords("a", "b")
	})
}

func TestARefusedAppendFailsOnlyItsEvent(t *testing.T) {
	withRuntime(t, func(_ *testing.T, f fixture) {
		accept := f.RefuseAppends(topic)
		f.wantOutcome(f.add("a"), kerr.CoordinatorNotAvailable)
		accept()
		f.wantOutcome(f.add("b"), nil)
		f.wantWords("b")
	})
}

func TestAFailoverKeepsTheLogAndNothingElse(t *testing.T) {
	withRuntime(t, func(t *testing.T, f fixture) {
		f.wantOutcome(f.add("a"), nil)
		f.wantOutcome(f.request(func(e *coordinator.Event) error {
			e.After(time.Second, func(*coordinator.Event) { t.Error("a timer outlived its shard") })
			return nil
		}), nil)
		release := f.HoldCommits(topic)
		waiting := f.add("b")
		f.Failover(topic)
		f.wantOutcome(waiting, kerr.NotCoordinator)
		release()
		time.Sleep(time.Minute)
		f.wantWords("a", "b")
	})
}
