package log

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Each bit of the second of four batches is flipped in turn.
func TestCheckEndsARangeBeforeAnyDamage(t *testing.T) {
	const size = 170
	for bit := range sample(size * 8) {
		r := newRig(t, segmentBytes(4*size))
		r.fill(5)
		must.NoError(t, r.store.Close())
		r.edit(logPath(segmentName(0)), func(data []byte) []byte {
			data[size+bit/8] ^= 1 << (bit % 8)
			return data
		})
		must.NoError(t, r.boot())
		rg, err := r.Read(0, 5, unlimited, true)
		must.NoError(t, err)
		if _, damaged := errors.AsType[*DamageError](rg.Check()); !damaged {
			t.Fatalf("bit %d: no damage is found", bit)
		}
		equal(t, fmt.Sprint("the bytes left by bit ", bit), rg.Len(), size)
		equal(t, "the next offset", rg.Next(), 1)
		rg.Release()
		must.NoError(t, r.store.Close())
	}
}

func TestCheckReadsOnlyWhatIsNotFresh(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		r := newRig(t, nil)
		reads := func(from record.Offset) int {
			rg, err := r.Read(from, from+1, unlimited, true)
			must.NoError(t, err)
			defer rg.Release()
			return r.count(func() { must.NoError(t, rg.Check()) })[vfs.OpRead]
		}
		r.fill(1)
		time.Sleep(freshFor)
		equal(t, "reads at the limit", reads(0), 0)
		time.Sleep(time.Millisecond)
		equal(t, "reads past the limit", reads(0), 1)
		r.fill(1)
		equal(t, "reads of the old batch", reads(0), 1)
		equal(t, "reads of the new batch", reads(1), 0)
	})
}

// No CRC covers a base offset, so one that has jumped ahead shows only in the batch after it.
func TestCheckFindsAJumpOfTheOffsetInARangesLastBatch(t *testing.T) {
	const size = 170
	for name, from := range map[string]record.Offset{"its own offset": 1, "the next batch's": 2} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Topic) { c.SegmentBytes, c.IndexIntervalBytes = 8*size, 8*size })
			r.fill(9)
			must.NoError(t, r.store.Close())
			r.edit(logPath(segmentName(0)), func(data []byte) []byte {
				data[size+7] = 3
				return data
			})
			must.NoError(t, r.boot())
			rg, err := r.Read(from, 9, size, true)
			must.NoError(t, err)
			defer rg.Release()
			if _, damaged := errors.AsType[*DamageError](rg.Check()); !damaged {
				t.Error("no damage is found")
			}
			equal(t, "the bytes left", rg.Len(), 0)
		})
	}
}

func TestCheckKeepsABatchAfterAGapIfOnlyTheContentOfTheNextIsDamaged(t *testing.T) {
	first, second, third := placed(plain(10, 1), 3, 0), placed(plain(10, 1), 7, 0), placed(plain(10, 1), 8, 0)
	r := newRig(t, func(c *config.Topic) { c.SegmentBytes = int64(len(first) + len(second)) })
	must.NoError(t, r.AppendAsFollower(slices.Concat(first, second, third), 0))
	must.NoError(t, r.store.Close())
	r.edit(logPath(segmentName(0)), flip(-1))
	must.NoError(t, r.boot())
	rg, err := r.Read(0, 8, unlimited, true)
	must.NoError(t, err)
	defer rg.Release()
	_, damaged := errors.AsType[*DamageError](rg.Check())
	equal(t, "whether damage is found", damaged, true)
	equal(t, "the bytes left", rg.Len(), len(first))
}
