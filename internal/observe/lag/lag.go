// Package lag says how far a group is behind, so that the HTTP API, the metrics and the commands agree.
//
// A group's lag in a partition is the number of offsets that consumers may read there and that the group
// has not committed. Where it has no committed offset, or one that is out of range, its consumer starts
// wherever auto.offset.reset says, which no broker knows. The whole log counts then, since that is the most
// that the consumer may have to read, and the partition is marked.
//
// A share group has a start offset instead of a committed one, and is done with some of the offsets above it.
//
// The caller passes every partition of the group's topics, and reads the committed offsets before it asks
// the leaders. In the other order, a group that keeps up would seem to be beyond the end.
package lag

// Log is the bounds of a partition, as its leader tells them.
type Log struct {
	Start, HighWatermark int64
	// End is the log end offset, or 0 if it is not known. A new leader's high watermark may for a moment
	// be below what a group has read, and such an offset is still in range.
	End int64
}

// Position is where a group stands in a partition. All but Committed are nil if the leader has not answered.
type Position struct {
	// OutOfRange says that the committed offset is below the log's start or beyond its end.
	OutOfRange *bool `json:"out_of_range"`
	// Committed is nil if the group has no offset in the partition.
	Committed     *int64 `json:"committed"`
	Start         *int64 `json:"log_start"`
	HighWatermark *int64 `json:"high_watermark"`
	Lag           *int64 `json:"lag"`

	// unknown says that the group may have an offset, but that whoever keeps it has not answered.
	unknown bool
}

// In returns a group's position in a log. The log is nil if its leader has not answered.
func In(log *Log, committed *int64) Position {
	if log == nil {
		return Position{Committed: committed}
	}
	outOfRange := committed != nil && (*committed < log.Start || *committed > max(log.End, log.HighWatermark))
	next := log.Start
	if committed != nil && !outOfRange {
		next = *committed
	}
	return Position{
		OutOfRange:    &outOfRange,
		Committed:     committed,
		Start:         &log.Start,
		HighWatermark: &log.HighWatermark,
		Lag:           new(max(log.HighWatermark-next, 0)),
	}
}

// InShared is [In] for a share group, which has completed the delivery of some offsets from its start offset on.
func InShared(log *Log, start, completed int64) Position {
	p := In(log, &start)
	if log != nil && start >= log.Start { // Beyond the end, a share group waits for the log to get there.
		p.Lag = new(max(log.HighWatermark-start-completed, 0))
	}
	return p
}

// Unknown returns the position of a share group whose share coordinator has not answered. It has no lag.
func Unknown(log *Log) Position {
	p := In(log, nil)
	p.Lag, p.OutOfRange, p.unknown = nil, nil, true
	return p
}

// Total adds up a group's positions. The zero value has none.
type Total struct {
	// Sum is the lag in the partitions whose leaders have answered.
	Sum int64
	// Answered and Unanswered count the partitions whose leaders have, and have not.
	Answered, Unanswered int
	// Uncommitted counts the partitions without a committed offset.
	Uncommitted int
	// OutOfRange counts the partitions whose offset is known to be out of range.
	OutOfRange int
}

// Add counts one more partition.
func (t *Total) Add(p Position) {
	if p.Committed == nil && !p.unknown {
		t.Uncommitted++
	}
	if p.Lag == nil {
		t.Unanswered++
		return
	}
	t.Answered++
	t.Sum += *p.Lag
	if *p.OutOfRange {
		t.OutOfRange++
	}
}

// Lag returns the sum, or nil if no leader has answered or the group has no topics.
func (t Total) Lag() *int64 {
	if t.Answered == 0 {
		return nil
	}
	return &t.Sum
}

// Partial reports whether the sum leaves out partitions.
func (t Total) Partial() bool { return t.Unanswered > 0 }
