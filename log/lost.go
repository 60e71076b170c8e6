package log

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/kserve-broker/kserve/protocol/record"
)

// lostSuffix marks an empty file whose name is a [LostStart].
const lostSuffix = ".lost"

// LostStart is a range of offsets past which a repair has moved a log's start, because their segments were missing.
// Only this tells them from records that retention or DeleteRecords has deleted. The zero value is no loss.
type LostStart struct{ From, Next record.Offset }

func (s LostStart) name() string { return offsetName(s.From, "-") + offsetName(s.Next, lostSuffix) }

func parseLostName(name string) (LostStart, bool) {
	first, second, _ := strings.Cut(name, "-")
	from, hasFrom := parseOffsetName(first, "")
	next, hasNext := parseOffsetName(second, lostSuffix)
	return LostStart{from, next}, hasFrom && hasNext
}

// LostStart returns the range that covers every such loss of the log. It lists the directory.
func (l *Log) LostStart() (all LostStart, err error) {
	l.mu.Lock()
	hasDirectory := len(l.segments) > 0
	l.mu.Unlock()
	if !hasDirectory {
		return all, nil // Where the disk ignores case, another topic's may have the name.
	}
	entries, err := l.store.fs.List(l.store.path(l.id))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return all, &diskError{l.id, "listing its files", err}
	}
	for _, e := range entries {
		lost, ok := parseLostName(e.Name)
		switch {
		case !ok:
		case all == LostStart{}:
			all = lost
		default:
			all = LostStart{min(all.From, lost.From), max(all.Next, lost.Next)}
		}
	}
	return all, nil
}
