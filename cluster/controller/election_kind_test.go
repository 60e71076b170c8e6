package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestRecordSaysWhatKindOfElectionItWas(t *testing.T) {
	// displace leaves the preferred leader in sync, with another in the lead.
	displace := func(w *world) {
		w.fence(1)
		w.beat(1)
		w.setISR(1, 2, 3)
	}
	allReturn := func(w *world, last int) {
		w.fence(1, 2, 3)
		for id, how := range []int{crashed, crashed, last} {
			w.restart(ids.Node(id+1), how)
			w.beat(ids.Node(id + 1))
		}
		for _, id := range (nodeList{1, 2, 3}) {
			w.reports(id, "|")
		}
	}
	for name, tc := range map[string]struct {
		story func(*world)
		want  metadata.ElectionKind
	}{
		"the leader is fenced":       {func(w *world) { w.fence(1) }, metadata.ISRElection},
		"all return from a crash":    {func(w *world) { allReturn(w, crashed) }, metadata.RecoveryElection},
		"the last in sync was wiped": {func(w *world) { allReturn(w, wiped) }, metadata.UncleanRecovery},
		"the leader's disk is full":  {func(w *world) { w.setDisk(w.Broker(1), vfs.Full) }, metadata.DiskElection},
		"the last of the ISR is back": {func(w *world) {
			w.fence(1, 2, 3)
			w.beat(3)
		}, metadata.EligibleElection},
		"the controller's round": {func(w *world) {
			displace(w)
			w.rebalance()
		}, metadata.PreferredElection},
		"the leader is reassigned away": {func(w *world) {
			w.wantErr(w.startReassignment(w.Partition(w.id), []int32{2, 3}, true), nil)
		}, metadata.ReassignmentElection},
		"a client asks": {func(w *world) {
			displace(w)
			w.wantErr(w.electPreferred(w.Partition(w.id)), nil)
		}, metadata.RequestedElection},
		"an operator forces it": {func(w *world) {
			w.setISR(1)
			w.fence(1)
			w.reports(2, "|")
			w.wantErr(w.forceElection(w.Partition(w.id)), nil)
		}, metadata.UncleanElection},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFormat2Partition(t)
			tc.story(w)
			p := w.Partition(w.id)
			var unclean []metadata.Election
			if tc.want.Unclean() {
				unclean = append(unclean, metadata.Election{Kind: tc.want, Leader: p.Leader, Epoch: p.LeaderEpoch})
			}
			if p.Leader == ids.NoNode || p.Elections.Last != tc.want || !slices.Equal(p.Unclean, unclean) {
				t.Errorf("the partition is %+v, want a leader by an election of kind %d", p, tc.want)
			}
			warned := slices.ContainsFunc(w.notes, func(n note) bool { return n.warning && strings.Contains(n.text, "may be lost") })
			if warned != tc.want.Unclean() {
				t.Errorf("the log has %v", w.notes)
			}
		})
	}
}

func TestEachReplicasLastUncleanElectionStaysOnRecord(t *testing.T) {
	w := newFormat2Partition(t, "unclean.leader.election.enable=true")
	w.setISR(1)
	w.fence(3)
	for _, winner := range (nodeList{2, 1, 2}) {
		w.fence(3 - winner)
		w.beat(winner)
		w.reports(winner, "|")
	}
	w.beat(3)
	w.setISR(2, 3)
	w.fence(2)
	w.want("3@7 [3] [] []")
	if got, want := fmt.Sprint(w.Partition(w.id).Unclean), "[{2 1 4} {2 2 6}]"; got != want {
		t.Errorf("the unclean elections are %s, want %s", got, want)
	}
}

func TestFormat1HasNeitherUncleanElectionsNorTimes(t *testing.T) {
	w := newPartition(t, "unclean.leader.election.enable=true")
	w.setISR(1)
	w.fence(1, 3)
	w.reports(2, "0|")
	w.want("2@2 [2] [] []")
	if unclean := w.Partition(w.id).Unclean; unclean != nil {
		t.Errorf("the record has %v", unclean)
	}
	w.now = w.now.AddDate(1, 0, 0)
	if !slices.Equal(w.entry(), metadata.Encode(lastStates(w.records))) {
		t.Error("the entry has more than its records")
	}
}

func TestRoutineLinesCrowdNoWarningOutOfTheLog(t *testing.T) {
	d := new(decision)
	for range maxNotes + 1 {
		d.info("routine")
	}
	for range maxNotes + 3 {
		d.warn("unclean")
	}
	var log strings.Builder
	d.logNotes(slog.New(slog.NewTextHandler(&log, nil)))
	if text := log.String(); strings.Count(text, "routine") != maxNotes || strings.Count(text, "unclean") != maxNotes ||
		!strings.Contains(text, "count=3") {
		t.Errorf("the log has:\n%s", text)
	}
}
