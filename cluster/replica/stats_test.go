package replica

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestALeaderKnowsForWhomItsWatermarkWaitsAndSinceWhen(t *testing.T) {
	for name, tc := range map[string]struct {
		follower follower
		awaited  bool
		since    time.Duration
	}{
		"complete":                {follower: follower{end: 10, inSync: true}},
		"lacks the older records": {follower{end: 5, inSync: true}, true, 11 * time.Second},
		"lacks only the newer":    {follower{end: 8, inSync: true}, true, time.Second},
		"has never fetched":       {follower{end: unknownOffset, inSync: true}, true, 11 * time.Second},
		"proposed for the ISR":    {follower{end: 8, joining: true}, true, time.Second},
		"out of sync":             {follower: follower{end: 5}},
	} {
		l, s := leading(t0.Add(11 * time.Second))
		l.followers = []follower{tc.follower}
		if got := l.followerStats(s.bounds, s.now)[0]; got.Awaited != tc.awaited || got.AwaitedFor != tc.since {
			t.Errorf("%s: got %+v, want awaited %t for %v", name, got, tc.awaited, tc.since)
		}
	}
}

func TestAFollowerThatIsAlwaysOneAppendBehindIsNeverAwaitedForLong(t *testing.T) {
	const step = 10 * time.Millisecond
	for _, lag := range []time.Duration{time.Second, 30 * time.Second, time.Hour} {
		l := newLeadership(1, log.Bounds{}, t0)
		for end := record.Offset(1); end < 20_000; end++ {
			now := t0.Add(time.Duration(end) * step)
			l.appends.note(end, now, lag)
			l.appends.forget(end - 1)
			l.followers = []follower{{end: end - 1, inSync: true}}
			got := l.followerStats(log.Bounds{HighWatermark: end - 1, End: end}, now.Add(step))[0]
			if !got.Awaited || got.AwaitedFor > step {
				t.Fatalf("with a lag time of %v, at offset %d: got %+v, want it awaited for %v at most", lag, end, got, step)
			}
		}
	}
}
