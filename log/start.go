package log

import "github.com/kserve-broker/kserve/protocol/record"

// AdvanceStart moves the log's start up to o, or to the high watermark if that is lower.
func (l *Log) AdvanceStart(o record.Offset) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o = min(o, l.highWatermark); l.err == nil && o > l.start() {
		l.floor = o
	}
	return l.err
}
