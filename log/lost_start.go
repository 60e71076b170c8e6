package log

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/kserve-broker/kserve/protocol/record"
)

// lostSuffix marks an empty file whose name is a [LostStart].
const lostSuffix = ".lost"

// LostStart is a range of offsets that a repair has moved the log start offset past, because their segments were
// missing. Without it, those records would look as if retention or DeleteRecords had deleted them. The zero value means
// no loss.
type LostStart struct{ From, Next record.Offset }

func (s LostStart) name() string { return offsetName(s.From, "-") + offsetName(s.Next, lostSuffix) }

func parseLostName(name string) (LostStart, bool) {
	first, second, _ := strings.Cut(name, "-")
	from, hasFrom := parseOffsetName(first, "")
	next, hasNext := parseOffsetName(second, lostSuffix)
	return LostStart{from, next}, hasFrom && hasNext
}

// LostStart returns the smallest range that covers all such losses of the log. It lists the log's directory.
func (l *Log) LostStart() (all LostStart, err error) {
	l.mu.Lock()
	hasDirectory := len(l.segments) > 0
	l.mu.Unlock()
	if !hasDirectory {
		return all, nil // On a case-insensitive file system, the name may lead to another topic's directory.
	}
	entries, err := l.manager.fs.List(l.manager.path(l.id))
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
