package config

import (
	"strings"
	"testing"
	"time"
)

func TestAShareGroupsOwnSettingsWinWithinTheBounds(t *testing.T) {
	n, _ := loadPairs()
	want := ShareGroup{
		SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, RecordLockDuration: 30 * time.Second,
		DeliveryCountLimit: 5, MaxRecordLocks: 2000, RenewEnabled: true,
	}
	if got := n.ShareGroups.Of(nil); got != want {
		t.Errorf("the defaults are %+v, want %+v", got, want)
	}
	want = ShareGroup{
		SessionTimeout: time.Minute, HeartbeatInterval: 6 * time.Second, RecordLockDuration: 15 * time.Second,
		DeliveryCountLimit: 10, MaxRecordLocks: 100, AutoOffsetReset: OffsetReset{Strategy: ResetToEarliest}, ReadCommitted: true,
		DeadLetterTopic: "dlq.a", DeadLetterCopyRecord: true,
	}
	got := n.ShareGroups.Of(Overrides{
		shareSession: "90000", shareHeartbeat: "6000", shareLockDuration: "1", shareDeliveryLimit: "25", shareRecordLocks: "100",
		shareOffsetReset: "earliest", shareIsolation: "read_committed", shareRenew: "FALSE", deadLetterTopic: "dlq.a", deadLetterCopy: "True",
	})
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOffsetResetByDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"P1DT2H3M4.5S": 26*time.Hour + 3*time.Minute + 4500*time.Millisecond, "pt90m": 90 * time.Minute, "PT0S": 0,
		"PT0,25S": 250 * time.Millisecond, "P99999999999999999999D": longestLookBack,
		"": -1, "P": -1, "PT": -1, "P1DT": -1, "P1M": -1, "PT-1H": -1, "1h": -1,
	} {
		got, err := parseOffsetReset("by_duration:" + text)
		if (err != nil) != (want < 0) || err == nil && got != (OffsetReset{ResetByDuration, want}) {
			t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestShareGroupSettingsThatStopTheStart(t *testing.T) {
	for pair, want := range map[string]string{
		"group.share.heartbeat.interval.ms=500":       "must be at least group.share.min.heartbeat.interval.ms",
		"group.share.record.lock.duration.ms=60001":   "must not exceed group.share.max.record.lock.duration.ms",
		"group.share.partition.max.record.locks=4001": "must not exceed group.share.max.partition.max.record.locks",
		"group.share.max.share.sessions=199":          "must be at least group.share.max.size",
		"group.share.delivery.count.limit=1":          "must be between 2 and 10",
	} {
		if _, err := loadPairs(pair); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pair, err, want)
		}
	}
}
