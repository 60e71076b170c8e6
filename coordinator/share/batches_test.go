package share

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/protocol/record"
)

func TestMerge(t *testing.T) {
	type batches = []StateBatch
	for name, tc := range map[string]struct {
		stored, others batches
		start          record.Offset
		want           batches
	}{
		"a higher state splits a batch": {
			stored: batches{{0, 9, Available, 1}}, others: batches{{3, 5, Acknowledged, 1}},
			want: batches{{0, 2, Available, 1}, {3, 5, Acknowledged, 1}, {6, 9, Available, 1}},
		},
		"a late release does not undo an acknowledgement": {
			stored: batches{{3, 5, Acknowledged, 2}}, others: batches{{3, 5, Available, 1}, {3, 5, Available, 2}},
			want: batches{{3, 5, Acknowledged, 2}},
		},
		"like neighbors are joined, but not across a gap": {
			stored: batches{{0, 1, Archived, 1}}, others: batches{{5, 6, Archived, 1}, {2, 3, Archived, 1}},
			want: batches{{0, 3, Archived, 1}, {5, 6, Archived, 1}},
		},
		"the start offset cuts a batch": {
			stored: batches{{0, 3, Available, 1}, {4, 9, Acknowledged, 1}}, start: 9, want: batches{{9, 9, Acknowledged, 1}},
		},
		"the last offset of all": {
			stored: batches{{0, math.MaxInt64, Available, 1}}, others: batches{{7, math.MaxInt64, Archived, 1}},
			want: batches{{0, 6, Available, 1}, {7, math.MaxInt64, Archived, 1}},
		},
	} {
		if got := merge(tc.stored, tc.others, tc.start); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestMergingEqualsKeepingEachOffsetByItself(t *testing.T) {
	const offsets = 30
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		var stored []StateBatch
		byOffset := map[record.Offset]StateBatch{}
		for start := NoOffset; start < offsets/2; start += record.Offset(r.IntN(4)) {
			others := make([]StateBatch, r.IntN(5))
			for i := range others {
				first := record.Offset(r.IntN(offsets))
				b := StateBatch{first, min(first+record.Offset(r.IntN(8)), offsets), DeliveryState(2 * r.IntN(3)), int16(r.IntN(3))}
				for o := b.First; o <= b.Last; o++ {
					if old, found := byOffset[o]; !found || b.progress(old) > 0 {
						byOffset[o] = StateBatch{o, o, b.State, b.DeliveryCount}
					}
				}
				others[i] = b
			}
			var want []StateBatch
			for o := start; o <= offsets; o++ {
				if b, found := byOffset[o]; found {
					want = appendJoined(want, b)
				}
			}
			stored = merge(stored, others, start)
			if !slices.Equal(stored, want) {
				t.Fatalf("seed %d: after %v from %d: got %v, want %v", seed, others, start, stored, want)
			}
		}
	}
}
