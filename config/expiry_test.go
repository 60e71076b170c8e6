package config

import (
	"strings"
	"testing"
	"time"
)

func TestATimestampPastRetentionIsRefused(t *testing.T) {
	const now, day = 1767225600_000, 86_400_000
	for name, tc := range map[string]struct {
		topic     Topic
		timestamp int64
		want      string
	}{
		"at the limit":        {Topic{Delete: true, RetentionMs: day}, now - day, ""},
		"past it":             {Topic{Delete: true, RetentionMs: day}, now - day - 1, "give a later time"},
		"in seconds":          {Topic{Delete: true, RetentionMs: day}, now / 1000, "seconds, write it in milliseconds, as 1767225600000"},
		"kept for ever":       {Topic{Delete: true, RetentionMs: -1}, now / 1000, ""},
		"only compacted":      {Topic{RetentionMs: day}, 0, ""},
		"stamped by a leader": {Topic{Delete: true, RetentionMs: day, LogAppendTime: true}, 0, ""},
	} {
		err := tc.topic.CheckAge(tc.timestamp, time.UnixMilli(now))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}
