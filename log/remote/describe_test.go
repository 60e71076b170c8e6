package remote

import (
	"reflect"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// seal adds a segment with a batch of one block for each leader epoch, each from a producer whose id is its offset.
func (r *rig) seal(epochs ...record.Epoch) *Segment {
	from := r.log.Bounds().End
	for _, epoch := range epochs {
		header := record.BatchHeader{ProducerID: int64(r.log.Bounds().End)}
		b, err := r.codecs.Build(header, []record.Record{{Timestamp: 7, Value: make([]byte, blockBytes*2/3)}})
		must.NoError(r.t, err)
		_, err = r.log.AppendAsLeader(b, epoch)
		must.NoError(r.t, err)
	}
	r.log.SetHighWatermark(r.log.Bounds().End)
	_, err := r.log.RollIfOlder(1 << 62)
	must.NoError(r.t, err)
	seg, err := r.upload(Partition{}, from)
	must.NoError(r.t, err)
	return seg
}

func TestDescribeGivesWhatTheUploadGave(t *testing.T) {
	for _, epochs := range [][]record.Epoch{{1}, {1, 1, 1, 1}, {1, 2, 2, 5}} {
		run(t, nil, sameTime, func(r *rig) {
			want := r.seal(epochs...)
			got, err := Describe(r.t.Context(), r.store, Partition{}, want.Key)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("with the epochs %v: got %+v and %v, want %+v", epochs, got, err, want)
			}
		})
	}
}

type segmentList []*Segment

func (l segmentList) At(i int) *Segment { return l[i] }

func (l segmentList) Find(o record.Offset) int {
	return slices.IndexFunc(l, func(s *Segment) bool { return s.End > o })
}

func TestProducersAreThoseBelowTheOffsetAlsoInsideASegment(t *testing.T) {
	run(t, nil, sameTime, func(r *rig) {
		segments := segmentList{r.seal(0, 0), r.seal(0, 0)}
		for below := record.Offset(1); below <= 4; below++ {
			state, err := Producers(r.t.Context(), r.store, Partition{}, segments, below)
			must.NoError(r.t, err)
			must.NoError(r.t, r.log.Restore(below, log.EpochEntry{}, state))
			if got := r.log.Producers(); len(got) != int(below) || got[below-1].ID != int64(below-1) {
				t.Errorf("below offset %d the producers are %+v", below, got)
			}
		}
	})
}
