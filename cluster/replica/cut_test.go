package replica

import (
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestJudgeCut(t *testing.T) {
	type elections = metadata.Elections
	self, other := []ids.Node{1}, []ids.Node{2}
	for name, tc := range map[string]struct {
		to        record.Offset
		elections elections
		format    metadata.Format
		want      verdict
	}{
		"at the high watermark":               {10, elections{}, 2, drop},
		"below it":                            {9, elections{}, 2, dispute},
		"below it, in format 1":               {9, elections{}, 1, keepAside},
		"overruled":                           {9, elections{Overruled: self}, 2, drop},
		"in sync since the unclean election":  {9, elections{Last: metadata.UncleanElection, Overruled: other}, 2, dispute},
		"overruled by a recovery":             {9, elections{Overruled: self, RecoveredIn: 5}, 2, keepAside},
		"heard by a recovery":                 {9, elections{Heard: self, RecoveredIn: 4}, 2, keepAside},
		"away during a recovery":              {9, elections{Heard: other, RecoveredIn: 5}, 2, dispute},
		"uncommitted, from before a recovery": {10, elections{RecoveredIn: 5}, 2, keepAside},
		"uncommitted, from after it":          {10, elections{RecoveredIn: 4}, 2, drop},
	} {
		c := cut{follower: 1, to: tc.to, highWatermark: 10, epoch: 4}
		if got := c.judge(tc.elections, tc.format); got != tc.want {
			t.Errorf("%s: got verdict %d, want %d", name, got, tc.want)
		}
	}
}

func TestOverruledRecordsOfAnUnknownEpochAreKept(t *testing.T) {
	c := cut{follower: 1, to: 9, highWatermark: 10, epoch: record.NoEpoch}
	if got := c.judge(metadata.Elections{Overruled: []ids.Node{1}, RecoveredIn: 5}, 2); got != keepAside {
		t.Errorf("got verdict %d", got)
	}
}
