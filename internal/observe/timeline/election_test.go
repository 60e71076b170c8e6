package timeline

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestElectionIsToldAndCountedAsItsRecordSays(t *testing.T) {
	for name, tc := range map[string]struct {
		kind    metadata.ElectionKind
		text    string
		unclean uint64
	}{
		"eligible":         {metadata.EligibleElection, "eligible replica", 0},
		"recovery":         {metadata.RecoveryElection, "a power loss can cost", 0},
		"unclean-recovery": {metadata.UncleanRecovery, "acknowledged records may be lost", 1},
		"unclean":          {metadata.UncleanElection, "acknowledged records may be lost", 1},
	} {
		play(t, metadata.Format2, func(s *story) {
			s.createTopic("wide", 50)
			s.goOffline(nil, nodeList{2})
			s.elect(1, tc.kind)
			s.catchUp()
			single := s.want(Election, "t-0: back online, with broker 1 as the leader")
			summary := s.ofKind("wide", Election)
			if len(summary) != 1 || !strings.HasPrefix(summary[0].Text, "wide: 50 partitions came back online") {
				s.t.Fatalf("%s: the summary is %+v", name, summary)
			}
			for _, e := range append(single, summary...) {
				if e.Election != name || !strings.Contains(e.Text, tc.text) || strings.Contains(e.Text, "unclean") != tc.kind.Unclean() {
					s.t.Errorf("%s is told as %q: %s", name, e.Election, e.Text)
				}
			}
			s.wantCounts(Counts{Elections: 51, UncleanElections: 51 * tc.unclean})
		})
	}
}

func TestFormat1CallsUncleanOnlyWhatTheStatesShowToBe(t *testing.T) {
	for name, tc := range map[string]struct {
		eligible, lastKnown nodeList
		text                string
		unclean             uint64
	}{
		"the leader was eligible":     {nodeList{1}, nil, "back online", 0},
		"another was eligible":        {nodeList{2}, nil, "may be lost", 1},
		"the leader was last known":   {nil, nodeList{1}, "recovered", 0},
		"a last known one is away":    {nil, nodeList{4}, "may be lost", 1},
		"another was last known":      {nil, nodeList{2}, "does not record", 0},
		"the last known one is wiped": {nil, nil, "may be lost", 1},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, metadata.Format1, func(s *story) {
				s.goOffline(tc.eligible, tc.lastKnown)
				s.elect(1, metadata.UnrecordedElection)
				s.catchUp()
				s.want(Election, tc.text)
				s.wantCounts(Counts{Elections: 1, UncleanElections: tc.unclean})
			})
		})
	}
}

func TestUncleanElectionCountsOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		then func(*story)
		want uint64
	}{
		"the node replays its log": {func(s *story) { s.start(len(s.log)) }, 1},
		"the node is sent the log": {func(s *story) { s.start(0) }, 1},
		"the node is sent a snapshot": {func(s *story) {
			s.start(0)
			s.elect(2, metadata.ISRElection)
			s.catchUpBySnapshot()
		}, 1},
		"a new process did not know that the entry was committed": {func(s *story) {
			s.Timeline = new(Timeline)
			s.start(len(s.log) - 1)
		}, 0},
		"a new process is sent a snapshot": {func(s *story) {
			s.Timeline = new(Timeline)
			s.start(0)
			s.catchUpBySnapshot()
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, metadata.Format2, func(s *story) {
				s.goOffline(nodeList{2}, nil)
				s.elect(1, metadata.UncleanElection)
				s.catchUp()
				s.feed.Close()
				tc.then(s)
				s.join()
				s.wantCounts(Counts{Elections: tc.want, UncleanElections: tc.want})
				told := 0
				for _, e := range s.Events("t") {
					told += strings.Count(e.Text, "may be lost")
				}
				if told != 1 {
					s.t.Errorf("it is told %d times", told)
				}
			})
		})
	}
}
