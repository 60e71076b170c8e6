package lag_test

import (
	"testing"

	"github.com/kserve-broker/kserve/internal/observe/lag"
)

func TestLagOnBothSidesOfEachBound(t *testing.T) {
	log := &lag.Log{Start: 90, HighWatermark: 100, End: 105}
	for name, tc := range map[string]struct {
		committed  *int64
		lag        int64
		outOfRange bool
	}{
		"no commit":                     {lag: 10},
		"below the start":               {committed: new(int64(89)), lag: 10, outOfRange: true},
		"at the start":                  {committed: new(int64(90)), lag: 10},
		"within":                        {committed: new(int64(97)), lag: 3},
		"at the high watermark":         {committed: new(int64(100)), lag: 0},
		"at the end, not yet readable":  {committed: new(int64(105)), lag: 0},
		"beyond the end, so it is lost": {committed: new(int64(106)), lag: 10, outOfRange: true},
	} {
		p := lag.In(log, tc.committed)
		if *p.Lag != tc.lag || *p.OutOfRange != tc.outOfRange {
			t.Errorf("%s: lag %d and out of range %t, want %d and %t", name, *p.Lag, *p.OutOfRange, tc.lag, tc.outOfRange)
		}
	}
}

func TestATotalIsUnknownUntilALeaderAnswers(t *testing.T) {
	var total lag.Total
	if total.Lag() != nil || total.Partial() {
		t.Errorf("without partitions: %+v", total)
	}
	total.Add(lag.In(nil, nil))
	if total.Lag() != nil || !total.Partial() {
		t.Errorf("without an answer: %+v", total)
	}
	total.Add(lag.In(&lag.Log{Start: 5, HighWatermark: 7}, new(int64(1))))
	want := lag.Total{Sum: 2, Answered: 1, Unanswered: 1, Uncommitted: 1, OutOfRange: 1}
	if total != want || *total.Lag() != 2 {
		t.Errorf("got %+v, want %+v", total, want)
	}
}
