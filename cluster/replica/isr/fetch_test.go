package isr

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestPositionsOutsideTheLog(t *testing.T) {
	// The partition starts at offset 2. Offsets 2 to 4 are only in tiered storage, and the disk has 5 to 9.
	local := LocalLog{Bounds: log.Bounds{Start: 5, End: 10}, PartitionStart: 2, Epoch: record.NoEpoch, EpochEnd: UnknownOffset}
	for name, tc := range map[string]struct {
		offset             record.Offset
		lastEpoch          record.Epoch
		consumer, follower error
	}{
		"before the partition":     {1, record.NoEpoch, kerr.OffsetOutOfRange, kerr.OffsetMovedToTieredStorage},
		"at its start":             {2, record.NoEpoch, nil, kerr.OffsetMovedToTieredStorage},
		"just before the disk":     {4, record.NoEpoch, nil, kerr.OffsetMovedToTieredStorage},
		"at the start of the disk": {5, record.NoEpoch, nil, nil},
		"at the end":               {10, record.NoEpoch, nil, nil},
		"past the end":             {11, record.NoEpoch, kerr.OffsetOutOfRange, kerr.OffsetOutOfRange},
		"from an unknown epoch":    {7, 99, kerr.OffsetOutOfRange, kerr.OffsetOutOfRange},
	} {
		for isFollower, want := range map[bool]error{false: tc.consumer, true: tc.follower} {
			diverged, err := CheckPosition(Position{Offset: tc.offset, LastEpoch: tc.lastEpoch}, isFollower, local)
			if diverged || !errors.Is(err, want) {
				t.Errorf("%s, as a follower %t: got %t and %v, want %v", name, isFollower, diverged, err, want)
			}
		}
	}
}
