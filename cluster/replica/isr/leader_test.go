package isr

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

const maxLag = 32 * time.Second // so that a step is one second

var t0 = time.Unix(1000, 0)

func TestHighWatermark(t *testing.T) {
	for name, tc := range map[string]struct {
		followers   []Follower
		underMinISR bool
		want        record.Offset
	}{
		"alone":                    {nil, false, 10},
		"the least of the ISR":     {[]Follower{{End: 8, InSync: true}, {End: 7, InSync: true}, {End: 6, InSync: true}}, false, 6},
		"an outsider is ignored":   {[]Follower{{End: 8, InSync: true}, {End: 2}}, false, 8},
		"a joining one counts":     {[]Follower{{End: 8, InSync: true}, {End: 5, Joining: true}}, false, 5},
		"but not towards the min":  {[]Follower{{End: 9, Joining: true}}, true, 0},
		"one has not fetched yet":  {[]Follower{{End: UnknownOffset, InSync: true}}, false, 0},
		"the leader is not synced": {[]Follower{{End: 12, InSync: true}}, false, 10},
	} {
		l := Leader{Followers: tc.followers, UnderMinISR: tc.underMinISR}
		moved := l.AdvanceHighWatermark(10)
		if l.HighWatermark != tc.want || moved != (tc.want > 0) {
			t.Errorf("%s: got %d and %t, want %d", name, l.HighWatermark, moved, tc.want)
		}
	}
}

// leading has a log of 5 committed records, 3 more from t0, and 2 more from ten seconds later.
func leading(now time.Time) (Leader, View) {
	draft := metadata.Empty().Edit()
	_ = draft.Apply(&metadata.Broker{ID: 2, Epoch: 7, State: metadata.Active})
	_ = draft.Apply(&metadata.Broker{ID: 3, Epoch: 7, State: metadata.Fenced})
	l := NewLeader(1, 1, log.Bounds{HighWatermark: 5, End: 5}, t0)
	l.partitionEpoch = 0
	l.RecordAppend(8, t0, maxLag)
	l.RecordAppend(10, t0.Add(10*time.Second), maxLag)
	return l, View{Image: &draft.Image, Bounds: log.Bounds{HighWatermark: 5, End: 10}, Now: now, MaxLag: maxLag}
}

func TestLagCountsFromTheOldestMissingRecord(t *testing.T) {
	const step = maxLag / lagSteps
	for name, tc := range map[string]struct {
		end      record.Offset
		after    time.Duration
		messages int64
		want     bool
	}{
		"at the deadline":          {end: 7, after: maxLag + step},
		"past the deadline":        {end: 7, after: maxLag + step + 1, want: true},
		"has the older records":    {end: 8, after: maxLag + 2*step},
		"lacks the newer too long": {end: 8, after: maxLag + 12*step, want: true},
		"silent but complete":      {end: 10, after: 100 * maxLag},
		"never fetched":            {end: UnknownOffset, after: maxLag + 2*step, want: true},
		"at the message limit":     {end: 7, messages: 3},
		"past the message limit":   {end: 6, messages: 3, want: true},
	} {
		l, s := leading(t0.Add(tc.after))
		s.MaxLagMessages = tc.messages
		if got := l.lags(&Follower{End: tc.end}, s); got != tc.want {
			t.Errorf("%s: lags is %v", name, got)
		}
	}
}

func TestWhoMayJoin(t *testing.T) {
	for name, tc := range map[string]struct {
		f     Follower
		start record.Offset
		after time.Duration
		want  bool
	}{
		"at the high watermark":    {f: Follower{ID: 2, brokerEpoch: 7, End: 5}, want: true},
		"below it":                 {f: Follower{ID: 2, brokerEpoch: 7, End: 4}},
		"below the epoch's start":  {f: Follower{ID: 2, brokerEpoch: 7, End: 5}, start: 6},
		"seen in an earlier run":   {f: Follower{ID: 2, brokerEpoch: 6, End: 10}},
		"fenced":                   {f: Follower{ID: 3, brokerEpoch: 7, End: 10}},
		"would be dropped at once": {f: Follower{ID: 2, brokerEpoch: 7, End: 5}, after: 2 * maxLag},
	} {
		l, s := leading(t0.Add(tc.after))
		l.epochStart = tc.start
		if got := l.mayJoin(&tc.f, s); got != tc.want {
			t.Errorf("%s: mayJoin is %v", name, got)
		}
	}
}

func TestAppendTimesStayBounded(t *testing.T) {
	var l Leader
	now := t0
	for end := range record.Offset(10_000) {
		now = now.Add(300 * time.Millisecond)
		l.RecordAppend(end+1, now, maxLag)
	}
	if len(l.appends) > lagSteps+3 || now.Sub(l.appends.appendedBy(0, now)) <= maxLag {
		t.Errorf("%d spans, and the first record seems %v old", len(l.appends), now.Sub(l.appends.appendedBy(0, now)))
	}
}

func TestWhoHoldsBackTheRemovalOfTombstones(t *testing.T) {
	late := t0.Add(2 * purgePatience)
	for name, tc := range map[string]struct {
		follower Follower
		now      time.Time
		want     record.Offset
	}{
		"one that copies":         {Follower{ID: 2, End: 3, progressed: late}, late.Add(purgePatience - 1), 3},
		"one that is stuck":       {Follower{ID: 2, End: 3, progressed: late}, late.Add(purgePatience), log.NoPurgeLimit},
		"one that is fenced":      {Follower{ID: 3, End: 3, progressed: late}, late, log.NoPurgeLimit},
		"one in sync":             {Follower{ID: 2, End: UnknownOffset, InSync: true}, t0, log.NoPurgeLimit},
		"one that is yet to ask":  {Follower{ID: 2, End: UnknownOffset}, t0.Add(purgePatience - 1), 0},
		"one that never does ask": {Follower{ID: 2, End: UnknownOffset}, t0.Add(purgePatience), log.NoPurgeLimit},
	} {
		l, s := leading(tc.now)
		l.Followers = []Follower{tc.follower}
		if got := l.PurgeLimit(s.Image, tc.now); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
