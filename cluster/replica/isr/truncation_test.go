package isr

import (
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestJudgeCut(t *testing.T) {
	type elections = metadata.Elections
	self, other := []ids.Node{1}, []ids.Node{2}
	for name, tc := range map[string]struct {
		to        record.Offset
		elections elections
		format    metadata.Format
		want      Verdict
	}{
		"at the high watermark":               {10, elections{}, 2, Obey},
		"below it":                            {9, elections{}, 2, Dispute},
		"below it, in format 1":               {9, elections{}, 1, SetAside},
		"overruled":                           {9, elections{Overruled: self}, 2, Obey},
		"in sync since the unclean election":  {9, elections{Last: metadata.UncleanElection, Overruled: other}, 2, Dispute},
		"overruled by a recovery":             {9, elections{Overruled: self, RecoveredIn: 5}, 2, SetAside},
		"heard by a recovery":                 {9, elections{Heard: self, RecoveredIn: 4}, 2, SetAside},
		"away during a recovery":              {9, elections{Heard: other, RecoveredIn: 5}, 2, Dispute},
		"uncommitted, from before a recovery": {10, elections{RecoveredIn: 5}, 2, SetAside},
		"deleted, from before a recovery":     {12, elections{RecoveredIn: 5}, 2, Obey},
		"the same, but overruled":             {12, elections{Overruled: self, RecoveredIn: 5}, 2, SetAside},
		"uncommitted, from after it":          {10, elections{RecoveredIn: 4}, 2, Obey},
	} {
		c := Cut{Follower: 1, To: tc.to, Bounds: log.Bounds{HighWatermark: 10, End: 12}, Epoch: 4}
		if got := c.Judge(tc.elections, tc.format); got != tc.want {
			t.Errorf("%s: got verdict %d, want %d", name, got, tc.want)
		}
	}
}

func TestOverruledRecordsOfAnUnknownEpochAreKept(t *testing.T) {
	c := Cut{Follower: 1, To: 9, Bounds: log.Bounds{HighWatermark: 10, End: 12}, Epoch: record.NoEpoch}
	if got := c.Judge(metadata.Elections{Overruled: []ids.Node{1}, RecoveredIn: 5}, 2); got != SetAside {
		t.Errorf("got verdict %d", got)
	}
}
