package config

import (
	"fmt"
	"time"
)

// CheckAge refuses a timestamp, in milliseconds, with which a record would be past the topic's
// retention as soon as it is written.
func (t *Topic) CheckAge(timestamp int64, now time.Time) error {
	if !t.Delete || t.LogAppendTime || t.RetentionMs < 0 || now.UnixMilli()-timestamp <= t.RetentionMs {
		return nil
	}
	remedy := "give a later time in milliseconds, or none"
	if LooksLikeSeconds(timestamp) {
		remedy = fmt.Sprintf("if it counts seconds, write it in milliseconds, as %d", timestamp*1000)
	}
	return fmt.Errorf("the timestamp %d is %s, so retention.ms=%d would delete the record at once: %s; to keep records so old, "+
		"give the topic retention.ms=-1", timestamp, time.UnixMilli(timestamp).UTC().Format(time.RFC3339), t.RetentionMs, remedy)
}

// LooksLikeSeconds reports whether a timestamp falls in early 1970 as milliseconds, but between 1973
// and 2286 as seconds.
func LooksLikeSeconds(timestamp int64) bool { return 1e8 <= timestamp && timestamp < 1e10 }
