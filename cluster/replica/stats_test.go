package replica

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

var t0 = time.Unix(1000, 0)

func TestALeaderKnowsForWhomItsWatermarkWaitsAndSinceWhen(t *testing.T) {
	for name, tc := range map[string]struct {
		follower isr.Follower
		awaited  bool
		since    time.Duration
	}{
		"complete":                {follower: isr.Follower{End: 10, InSync: true}},
		"lacks the older records": {isr.Follower{End: 5, InSync: true}, true, 11 * time.Second},
		"lacks only the newer":    {isr.Follower{End: 8, InSync: true}, true, time.Second},
		"has never fetched":       {isr.Follower{End: isr.UnknownOffset, InSync: true}, true, 11 * time.Second},
		"proposed for the ISR":    {isr.Follower{End: 8, Joining: true}, true, time.Second},
		"out of sync":             {follower: isr.Follower{End: 5}},
	} {
		// The log has 5 committed records, 3 more from t0, and 2 more from ten seconds later.
		l := leadership{Leader: isr.NewLeader(1, 1, log.Bounds{HighWatermark: 5, End: 5}, t0)}
		l.RecordAppend(8, t0, 32*time.Second)
		l.RecordAppend(10, t0.Add(10*time.Second), 32*time.Second)
		l.Followers = []isr.Follower{tc.follower}
		if got := l.followerStats(log.Bounds{HighWatermark: 5, End: 10}, t0.Add(11*time.Second))[0]; got.Awaited != tc.awaited || got.AwaitedFor != tc.since {
			t.Errorf("%s: got %+v, want awaited %t for %v", name, got, tc.awaited, tc.since)
		}
	}
}

func TestAFollowerThatIsAlwaysOneAppendBehindIsNeverAwaitedForLong(t *testing.T) {
	const step = 10 * time.Millisecond
	for _, lag := range []time.Duration{time.Second, 30 * time.Second, time.Hour} {
		l := leadership{Leader: isr.NewLeader(1, 1, log.Bounds{}, t0)}
		for end := record.Offset(1); end < 20_000; end++ {
			now := t0.Add(time.Duration(end) * step)
			l.RecordAppend(end, now, lag)
			l.Followers = []isr.Follower{{End: end - 1, InSync: true}}
			l.AdvanceHighWatermark(end)
			got := l.followerStats(log.Bounds{HighWatermark: end - 1, End: end}, now.Add(step))[0]
			if !got.Awaited || got.AwaitedFor > step {
				t.Fatalf("with a lag time of %v, at offset %d: got %+v, want it awaited for %v at most", lag, end, got, step)
			}
		}
	}
}
