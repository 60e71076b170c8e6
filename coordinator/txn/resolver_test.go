package txn

import (
	"math"
	"testing"

	"github.com/kserve-broker/kserve/protocol/record"
)

func TestMarkerForAStrandedTransaction(t *testing.T) {
	for name, tc := range map[string]struct {
		verdict          verdict
		epoch, wantEpoch int16
		commit           bool
	}{
		"aborted in the older flow":    {aborted, 5, 5, abort},
		"committed in the older flow":  {committed, 5, 5, commit},
		"aborted in the newer flow":    {abortedAndBumped, 5, 6, abort},
		"committed in the newer flow":  {committedAndBumped, 5, 6, commit},
		"unknown to every coordinator": {unknown, 5, 6, abort},
		"unknown, in the last epoch":   {unknown, lastEpoch, math.MaxInt16, abort},
		"unknown, with no epoch above": {unknown, math.MaxInt16, math.MaxInt16, abort},
	} {
		withCoordinator(t, func(t *testing.T, f *fixture) {
			// Only a partition can make an Undecided that names it.
			f.start(newerFlow, "p").write("a", "t")
			open := f.partition("t").Undecided()[0]
			open.ProducerID, open.ProducerEpoch = 7, tc.epoch

			got := markerFor(open, tc.verdict).Marker
			equal(t, name, got.Marker, record.Marker{ProducerID: 7, ProducerEpoch: tc.wantEpoch, Commit: tc.commit})
			equal(t, name+": whether it is bumped", got.Bumped, tc.wantEpoch > tc.epoch)
		})
	}
}
