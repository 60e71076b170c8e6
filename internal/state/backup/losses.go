package backup

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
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

// Loss is a [Gap] with its partition. Its JSON form is offered to users.
type Loss struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Gap
}

// lostAtEnd returns the offsets of an earlier generation that a log has lost, given that the two agree only below
// intact. The range is empty if the log has lost none.
func lostAtEnd(earlier *partition, intact record.Offset) (from, next record.Offset) {
	next = max(earlier.end(), earlier.ReadTo)
	return min(max(earlier.Start, intact), next), next
}

// gapsStillHeld returns the gaps whose records can still be restored.
func (c *catalog) gapsStillHeld(gaps []Gap) []Gap {
	return slices.DeleteFunc(slices.Clone(gaps), func(g Gap) bool { return len(c.numbered(g.Generation)) == 0 })
}

// lostAtStart returns the offsets of an earlier generation that a log has lost with its first segments.
func lostAtStart(earlier *partition, lost offsetRange) (from, next record.Offset) {
	if lost.end == earlier.LostBelow {
		return 0, 0 // The earlier generation was taken after the loss.
	}
	return max(earlier.Start, lost.start), min(max(earlier.end(), earlier.ReadTo), lost.end)
}

func (s *source) noteLostStart(at partitionRef, tags kmsg.Tags) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tags.Each(func(tag uint32, value []byte) {
		if tag == protocol.LostStartTag && len(value) == 16 {
			s.lostStarts[at.id()] = offsetRange{
				record.Offset(binary.BigEndian.Uint64(value)), record.Offset(binary.BigEndian.Uint64(value[8:])),
			}
		}
	})
}

// lostStart returns the first offsets that a log has lost rather than deleted, or an empty range.
func (s *source) lostStart(at partitionRef) offsetRange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lostStarts[at.id()]
}

// spared returns the generations that may have the last copy of records that nobody decided to delete. The parent
// becomes one of them if m is the first to lack some of its records, or if the history of m's cluster does not include
// it.
func spared(parent, m *manifest, leftHistory bool) []int {
	if parent == nil {
		return nil
	}
	noticesLoss := slices.ContainsFunc(partitionsOf(m.Topics...), func(at partitionRef) bool {
		return slices.ContainsFunc(at.partition().Lost, func(g Gap) bool { return g.NoticedBy == m.generation })
	})
	numbers := slices.Clone(parent.Spared)
	if noticesLoss || leftHistory {
		numbers = append(numbers, parent.generation)
	}
	return numbers
}
