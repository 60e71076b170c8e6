package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDataFromBeforeTheStartIsResetOnlyByForce(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		onOneMachine(t, func(t *testing.T, m *machine) {
			first := m.await(m.start(m.seeded(brokers, "", "topics: [{name: old, records: [x]}]")))
			m.check(first.Reset(t.Context()))
			m.check(first.Close())

			f := m.await(m.start(m.options(brokers, 0, "")))
			if err := f.Reset(t.Context()); err == nil || !strings.Contains(err.Error(), "--force") {
				t.Errorf("a reset: %v", err)
			}
			m.holdsRecords(f, "old", "0@0:x")
			m.check(f.ForceReset(t.Context()))
			if f.Metadata().TopicNamed("old") != nil {
				t.Error("a forced reset has left the topic")
			}
			m.check(f.Reset(t.Context())) // nothing from before is left
		})
	}
}

func TestASeedThatRetentionWouldDeleteIsRefused(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		stamped := func(topic string, timestamp int64) Options {
			return m.seeded(1, "log.retention.hours=1", fmt.Sprintf("topics: [{name: %s, records: [{value: x, timestamp: %d}]}]", topic, timestamp))
		}
		m.refuses(stamped("t", time.Now().Unix()), "seed.yaml:1: topic t: the timestamp 946684800 is 1970-01-11")

		// A seed that has grown old since it was applied keeps nothing from starting.
		began := time.Now().UnixMilli()
		m.check(m.await(m.start(stamped("t", began))).Close())
		time.Sleep(2 * time.Hour)
		f := m.await(m.start(stamped("t", began)))
		if err := f.ForceReset(t.Context()); err == nil || !strings.Contains(err.Error(), "retention.ms=-1") {
			t.Errorf("a reset to the old seed: %v", err)
		}
		m.check(f.Close())

		f = m.start(stamped("added", began))
		if err := f.AwaitReady(t.Context()); err == nil || f.Metadata().TopicNamed("added") != nil {
			t.Errorf("old records for a new topic: got %v, want an error and no topic", err)
		}
	})
}
