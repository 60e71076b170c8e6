package log

// Size returns the bytes in the log's segments.
func (l *Log) Size() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		bytes += seg.end.pos
	}
	return bytes
}
