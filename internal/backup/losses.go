package backup

import (
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// Gap is a range of offsets whose records a partition has lost, other than to retention, compaction or a deletion.
type Gap struct {
	From record.Offset `json:"from"`
	Next record.Offset `json:"next"`
	// Generation is the last that has the records, and NoticedBy the first that lacks them.
	Generation int `json:"generation"`
	NoticedBy  int `json:"noticed_by"`
}

// Loss is a [Gap] with its place. Its JSON form is offered to users.
type Loss struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Gap
}

// lostOffsets returns which of an earlier generation's offsets a log lacks, if it has the same records
// only below intact. The range is empty if it lacks none.
func lostOffsets(earlier *partition, intact record.Offset) (from, next record.Offset) {
	next = max(earlier.end(), earlier.ReadTo)
	return min(max(earlier.Start, intact), next), next
}

// gapsStillHeld returns the gaps whose records can still be restored.
func (c *catalog) gapsStillHeld(gaps []Gap) []Gap {
	return slices.DeleteFunc(slices.Clone(gaps), func(g Gap) bool { return len(c.numbered(g.Generation)) == 0 })
}
