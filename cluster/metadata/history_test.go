package metadata

import "testing"

// history is a store that takes one entry after another.
type history struct {
	*Store
	t *testing.T
}

func newHistory(t *testing.T) history {
	h := history{NewStore(), t}
	h.commit(&FormatSet{Format2}, &TermBegun{ID: NewUUID()})
	return h
}

func (h history) commit(records ...Record) Mark {
	h.t.Helper()
	var data []byte
	if len(records) > 0 {
		data = Encode(records)
	}
	if err := h.Apply(h.Image().Index+1, data); err != nil {
		h.t.Fatal(err)
	}
	return h.Image().Mark()
}

func (h history) change() Mark { return h.commit(&Counters{}) }

// elect commits what a new controller does: Raft's own entry, and then the term's id.
func (h history) elect() Mark {
	h.commit()
	return h.commit(&TermBegun{ID: NewUUID()})
}

// clone copies the history by way of a snapshot.
func (h history) clone() history {
	h.t.Helper()
	second := history{NewStore(), h.t}
	if err := second.Restore(h.Image().Index, h.Snapshot()); err != nil {
		h.t.Fatal(err)
	}
	return second
}

func TestMarksTellACopyFromItsOriginal(t *testing.T) {
	original := newHistory(t)
	early := original.change()
	original.elect()
	shared := original.change()
	copied := original.clone()
	next := original.change() // where the copy has Raft's own entry
	copied.elect()
	own := copied.change()
	for range 5 {
		original.change()
	}

	for name, tc := range map[string]struct {
		of                    history
		mark                  Mark
		includes, contradicts bool
	}{
		"an earlier term":                   {copied, early, true, false},
		"the last change that both have":    {copied, shared, true, false},
		"the original's next change":        {copied, next, false, true},
		"the original, far ahead":           {copied, original.Image().Mark(), false, false},
		"its own":                           {copied, own, true, false},
		"the copy, seen by the original":    {original, own, false, true},
		"a node of format 1 that is behind": {original, Mark{}, false, false},
		"a copy that stayed at format 1":    {original, Mark{Index: 3}, false, true},
	} {
		for _, image := range []*Image{tc.of.Image(), tc.of.clone().Image()} {
			if image.Includes(tc.mark) != tc.includes || image.Contradicts(tc.mark) != tc.contradicts {
				t.Errorf("%s: included %v, contradicted %v", name, image.Includes(tc.mark), image.Contradicts(tc.mark))
			}
		}
	}
}

func TestSnapshotKeepsTheMark(t *testing.T) {
	h := newHistory(t)
	want := h.change()
	h.commit()
	if got := h.clone().Image().Mark(); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestForgottenTermsProveNothing(t *testing.T) {
	h := newHistory(t)
	first, second := h.change(), h.elect()
	for range MaxTerms - 1 {
		h.elect()
	}
	if image := h.Image(); image.Includes(first) || image.Contradicts(first) || !image.Includes(second) {
		t.Errorf("the first is included (%v) or contradicted (%v), or the second is lost", image.Includes(first), image.Contradicts(first))
	}
}

func TestSnapshotOfFormat1HasNoLaterKind(t *testing.T) {
	for _, r := range Empty().records() {
		if r.kind() > kindTier {
			t.Errorf("it has a %T", r)
		}
	}
}
