package log

import (
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestARestoredOriginOutranksSummariesThatWereWrittenWithoutIt(t *testing.T) {
	r := newRig(t, segmentBytes(100))
	first := sequenced(7, 0, 0, 1)
	r.add(first, 0)
	r.add(plain(10, 1), 0)
	r.SetHighWatermark(2)
	must.NoError(t, r.AdvanceStart(1))
	r.kill()
	must.NoError(t, r.disk.Remove(r.path(1, originSuffix)))
	must.NoError(t, r.boot())
	r.add(plain(10, 1), 0)
	r.background()
	r.restart()
	base, lacks := r.LacksOrigin()
	equal(t, "the base", base, 1)
	equal(t, "lacking the origin", lacks, true)

	var replay ProducerReplay
	replay.Note(placed(first, 0, 0))
	must.NoError(t, r.RestoreOrigin(base, EpochEntry{}, replay.Producers()))
	for range 2 {
		equal(t, "the retry's offset", r.add(first, 0).First, record.Offset(0))
		r.restart()
		_, lacks = r.LacksOrigin()
		equal(t, "lacking the origin", lacks, false)
	}
}
