package remote

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Describe works out from an upload's objects what [Upload] returned for it. It reads the first and the last block, and
// those between them only if the leader epoch changes there.
func Describe(ctx context.Context, store objstore.Store, p Partition, k Key) (*Segment, error) {
	ix, err := downloadIndex(ctx, store, p, k)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.object(k, indexSuffix), err)
	}
	blocks := len(ix.blocks)
	seg := &Segment{Key: k, Size: ix.pos(blocks), MaxTime: noTime}
	if !ix.describes(seg) {
		return nil, fmt.Errorf("%s: %w", p.object(k, indexSuffix), errDamaged)
	}
	for _, b := range ix.blocks {
		seg.MaxTime = max(seg.MaxTime, b.maxTime)
	}
	seg.Newest = seg.MaxTime
	if seg.Newest < 0 {
		seg.Newest = time.Now().UnixMilli() // The records have no timestamps, and the time of their arrival is not stored.
	}
	read := func(from, to int) error {
		return readBatches(ctx, store, p.object(k, logSuffix), ix.pos(from), ix.pos(to), seg.noteEpoch)
	}
	if err := cmp.Or(read(0, 1), read(blocks-1, blocks)); err != nil || len(seg.Epochs) == 1 {
		return seg, err
	}
	seg.Epochs = nil
	return seg, read(0, blocks)
}

func (s *Segment) noteEpoch(b record.Batch) {
	if len(s.Epochs) == 0 || b.LeaderEpoch() > s.LastEpoch().Epoch {
		s.Epochs = append(s.Epochs, log.EpochEntry{Epoch: b.LeaderEpoch(), Offset: b.BaseOffset()})
	}
}
