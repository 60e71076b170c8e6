package replica

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

const maxLag = 32 * time.Second // so that a grain is one second

var t0 = time.Unix(1000, 0)

func TestHighWatermark(t *testing.T) {
	for name, tc := range map[string]struct {
		followers []follower
		minISR    int
		want      record.Offset
	}{
		"alone":                    {nil, 1, 10},
		"the least of the ISR":     {[]follower{{end: 8, inSync: true}, {end: 7, inSync: true}, {end: 6, inSync: true}}, 1, 6},
		"an outsider is ignored":   {[]follower{{end: 8, inSync: true}, {end: 2}}, 2, 8},
		"a joining one counts":     {[]follower{{end: 8, inSync: true}, {end: 5, joining: true}}, 2, 5},
		"but not towards the min":  {[]follower{{end: 9, joining: true}}, 2, unknownOffset},
		"one has not fetched yet":  {[]follower{{end: unknownOffset, inSync: true}}, 1, unknownOffset},
		"the leader is not synced": {[]follower{{end: 12, inSync: true}}, 1, 10},
	} {
		if got := (&leadership{followers: tc.followers}).highWatermark(10, tc.minISR); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

// leading has a log of 5 committed records, 3 more from t0, and 2 more from ten seconds later.
func leading(now time.Time) (*leadership, standing) {
	draft := metadata.Empty().Edit()
	_ = draft.Apply(&metadata.Broker{ID: 2, Epoch: 7, State: metadata.Active})
	_ = draft.Apply(&metadata.Broker{ID: 3, Epoch: 7, State: metadata.Fenced})
	l := newLeadership(1, log.Bounds{HighWatermark: 5, End: 5}, t0)
	l.partitionEpoch = 0
	l.appends.note(8, t0, maxLag)
	l.appends.note(10, t0.Add(10*time.Second), maxLag)
	return l, standing{&draft.Image, log.Bounds{HighWatermark: 5, End: 10}, lagLimits{time: maxLag}, now}
}

func TestLagCountsFromTheOldestMissingRecord(t *testing.T) {
	const grain = maxLag / lagGrains
	for name, tc := range map[string]struct {
		end      record.Offset
		after    time.Duration
		messages int64
		want     bool
	}{
		"at the deadline":          {end: 7, after: maxLag + grain},
		"past the deadline":        {end: 7, after: maxLag + grain + 1, want: true},
		"has the older records":    {end: 8, after: maxLag + 2*grain},
		"lacks the newer too long": {end: 8, after: maxLag + 12*grain, want: true},
		"silent but complete":      {end: 10, after: 100 * maxLag},
		"never fetched":            {end: unknownOffset, after: maxLag + 2*grain, want: true},
		"at the message limit":     {end: 7, messages: 3},
		"past the message limit":   {end: 6, messages: 3, want: true},
	} {
		l, s := leading(t0.Add(tc.after))
		s.limits.messages = tc.messages
		if got := l.lags(&follower{end: tc.end}, s); got != tc.want {
			t.Errorf("%s: lags is %v", name, got)
		}
	}
}

func TestWhoMayJoin(t *testing.T) {
	for name, tc := range map[string]struct {
		f     follower
		start record.Offset
		after time.Duration
		want  bool
	}{
		"at the high watermark":    {f: follower{id: 2, brokerEpoch: 7, end: 5}, want: true},
		"below it":                 {f: follower{id: 2, brokerEpoch: 7, end: 4}},
		"below the epoch's start":  {f: follower{id: 2, brokerEpoch: 7, end: 5}, start: 6},
		"seen in an earlier run":   {f: follower{id: 2, brokerEpoch: 6, end: 10}},
		"fenced":                   {f: follower{id: 3, brokerEpoch: 7, end: 10}},
		"would be dropped at once": {f: follower{id: 2, brokerEpoch: 7, end: 5}, after: 2 * maxLag},
	} {
		l, s := leading(t0.Add(tc.after))
		l.start = tc.start
		if got := l.qualifies(&tc.f, s); got != tc.want {
			t.Errorf("%s: qualifies is %v", name, got)
		}
	}
}

func TestJoiningEndsOnlyWithThePartitionEpoch(t *testing.T) {
	l, s := leading(t0)
	state := &metadata.Partition{Replicas: []ids.Node{1, 2}, ISR: []ids.Node{1}, Epoch: 4}
	l.commitISR(state, 1)
	*l.follower(2) = follower{id: 2, brokerEpoch: 7, end: 6}
	if !l.review(s) || len(l.proposal(s)) != 1 {
		t.Fatal("a follower that has caught up is not proposed")
	}

	s.now = t0.Add(2 * maxLag)
	l.commitISR(state, 1)
	if !l.review(s) || len(l.proposal(s)) != 0 || l.highWatermark(10, 1) != 6 {
		t.Fatal("once it lags, the leader must propose the ISR without it, and keep waiting for it")
	}
	state.Epoch++
	l.commitISR(state, 1)
	if l.review(s) || l.highWatermark(10, 1) != 10 {
		t.Fatal("the new partition epoch has not freed the high watermark")
	}
}

func TestAppendTimesStayBounded(t *testing.T) {
	var times appendTimes
	now := t0
	for end := range record.Offset(10_000) {
		now = now.Add(300 * time.Millisecond)
		times.note(end+1, now, maxLag)
	}
	if len(times) > lagGrains+3 || now.Sub(times.of(0, now)) <= maxLag {
		t.Errorf("%d marks, and the first record seems %v old", len(times), now.Sub(times.of(0, now)))
	}
}
