package log

// Sync makes what was appended before the call durable, whatever the topic's settings. Appends go on
// meanwhile. A failure takes the log offline.
func (l *Log) Sync() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.sync()
}
