package metadata

import (
	"cmp"
	"sort"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
)

// MaxTerms bounds the terms that an image remembers, at about 200 KB in a snapshot. A mark from
// before them is neither included nor contradicted.
const MaxTerms = 10_000

// Mark names one point in one history of the metadata.
//
// An index alone is not enough, because a data directory that was copied or restored continues from the same index
// with other entries. It does so under a new controller, though, and each controller starts its term by committing a
// random id. Two images with the same mark are therefore the same image.
type Mark struct {
	// Term is the id of the last term that had begun. It is zero below [Format2].
	Term UUID
	// Index is the index of the last entry that has records. Raft's own entries do not count, because a copy writes
	// one before its first term begins, at an index where the original may have a change.
	Index uint64
}

// Fields implements [wire.Struct].
func (m *Mark) Fields(c *wire.Codec) {
	wire.UUID(c, &m.Term)
	wire.Int(c, &m.Index)
}

// TermBegun is the first record of a controller's term.
type TermBegun struct {
	ID UUID
	// First and Last bound the indexes that the term's marks can have. Only a snapshot states them, and
	// Last only for the last term.
	First, Last uint64
}

func (*TermBegun) kind() kind { return kindTerm }

// Fields implements [wire.Struct].
func (r *TermBegun) Fields(c *wire.Codec) {
	wire.UUID(c, &r.ID)
	wire.Int(c, &r.First)
	wire.Int(c, &r.Last)
}

func (r *TermBegun) apply(d *Draft) error {
	first := d.changedAt + 1
	if d.terms == nil {
		first = d.Index // a snapshot of format 1 does not say where the last change was
		d.terms = immutable.NewList[TermBegun]()
	}
	d.terms = d.terms.Append(TermBegun{ID: r.ID, First: cmp.Or(r.First, first)})
	d.changedAt = cmp.Or(r.Last, d.changedAt)
	if d.terms.Len() > MaxTerms {
		d.terms = d.terms.Slice(1, d.terms.Len())
	}
	return nil
}

func (im *Image) termCount() int {
	if im.terms == nil {
		return 0
	}
	return im.terms.Len()
}

// Mark returns the image's own point in its history.
func (im *Image) Mark() Mark {
	if im.termCount() == 0 {
		return Mark{Index: im.Index}
	}
	return Mark{im.terms.Get(im.termCount() - 1).ID, im.changedAt}
}

// Includes reports whether the image is the one with the given mark, or descends from it. A mark
// without a term proves nothing, and is never included.
func (im *Image) Includes(m Mark) bool {
	return m.Term != UUID{} && m.Index <= im.changedAt && im.termAt(m.Index) == m.Term
}

// Contradicts reports whether the mark is known to belong to another history: the image has reached the mark's index,
// but was in another term there. A mark that is merely ahead is not contradicted.
func (im *Image) Contradicts(m Mark) bool {
	forgotten := im.termCount() == MaxTerms && m.Index < im.terms.Get(0).First
	return m.Index <= im.Index && !forgotten && im.termAt(m.Index) != m.Term
}

// termAt returns the id of the term in which an entry was applied, or zero if none is known.
func (im *Image) termAt(index uint64) UUID {
	begun := sort.Search(im.termCount(), func(i int) bool { return im.terms.Get(i).First > index })
	if begun == 0 {
		return UUID{}
	}
	return im.terms.Get(begun - 1).ID
}

// historyRecords returns what builds the format, the terms and the lineage.
func (im *Image) historyRecords() (records []Record) {
	if im.Format() == Format1 {
		return nil
	}
	records = append(records, &FormatSet{im.format}, &im.lineage)
	for i := range im.termCount() {
		term := im.terms.Get(i)
		if i == im.termCount()-1 {
			term.Last = im.changedAt
		}
		records = append(records, &term)
	}
	return records
}
