package share

import (
	"cmp"

	"github.com/kserve-broker/kserve/protocol/record"
)

// merge returns the stored batches with others laid over them, from a start offset on. The stored batches and the result are
// canonical: in order, without overlaps, and with like neighbors joined. The others may be in any order, and may overlap.
//
// The result does not depend on the order in which batches arrive, so a write that is delayed or repeated does no harm.
func merge(stored, others []StateBatch, start record.Offset) []StateBatch {
	merged := overlay(stored, canonical(others))
	for len(merged) > 0 && merged[0].Last < start {
		merged = merged[1:]
	}
	if len(merged) > 0 {
		merged[0].First = max(merged[0].First, start)
	}
	return merged
}

func canonical(batches []StateBatch) []StateBatch {
	if len(batches) <= 1 {
		return batches
	}
	half := len(batches) / 2
	return overlay(canonical(batches[:half]), canonical(batches[half:]))
}

// overlay returns a new canonical list in which each offset has the more advanced of its states in two canonical lists.
func overlay(a, b []StateBatch) []StateBatch {
	out := make([]StateBatch, 0, len(a)+len(b))
	// Each round settles the offsets from next up to the nearest place where a batch begins or ends.
	for next := record.Offset(0); len(a)+len(b) > 0; {
		if len(a) == 0 || len(b) > 0 && b[0].First < a[0].First {
			a, b = b, a
		}
		piece := a[0]
		piece.First = max(piece.First, next)
		switch {
		case len(b) == 0:
		case b[0].First > piece.First:
			piece.Last = min(piece.Last, b[0].First-1)
		case b[0].progress(piece) > 0:
			piece = StateBatch{piece.First, min(piece.Last, b[0].Last), b[0].State, b[0].DeliveryCount}
		default:
			piece.Last = min(piece.Last, b[0].Last)
		}
		out, next = appendJoined(out, piece), piece.Last+1
		a, b = dropEndingAt(a, piece.Last), dropEndingAt(b, piece.Last)
	}
	return out
}

// progress compares how far the delivery has come in two batches.
func (b StateBatch) progress(other StateBatch) int {
	return cmp.Or(cmp.Compare(b.DeliveryCount, other.DeliveryCount), cmp.Compare(b.State, other.State))
}

func appendJoined(batches []StateBatch, next StateBatch) []StateBatch {
	if last := len(batches) - 1; last >= 0 && batches[last].Last+1 == next.First && batches[last].progress(next) == 0 {
		batches[last].Last = next.Last
		return batches
	}
	return append(batches, next)
}

func dropEndingAt(batches []StateBatch, last record.Offset) []StateBatch {
	if len(batches) > 0 && batches[0].Last == last {
		return batches[1:]
	}
	return batches
}
