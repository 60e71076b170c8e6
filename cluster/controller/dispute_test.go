package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// newFormat2Partition is newPartition in a cluster that records its elections.
func newFormat2Partition(t *testing.T, settings ...string) *world {
	t.Helper()
	w := newPartition(t, settings...)
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	return w
}

// reports gives a broker's log as the leader epoch of each record, with a bar at the high watermark: "00|1".
func (w *world) reports(id ids.Node, log string) {
	w.t.Helper()
	var epochs []record.Epoch
	for _, digit := range strings.Replace(log, "|", "", 1) {
		epochs = append(epochs, record.Epoch(digit-'0'))
	}
	r := w.logOf(epochs)
	r.HighWatermark = record.Offset(strings.Index(log, "|"))
	w.beat(id, r)
}

func (w *world) disputes(id ids.Node, epoch record.Epoch) {
	w.t.Helper()
	w.beat(id, LogReport{Partition: w.id, LeaderEpoch: epoch, Condition: Disputing})
}

// wantElections checks them, written as "{last recoveredIn heard overruled awaitsAll}".
func (w *world) wantElections(want string) {
	w.t.Helper()
	if got := fmt.Sprint(w.Partition(w.id).Elections); got != want {
		w.t.Fatalf("the elections are %s, want %s", got, want)
	}
}

func TestDisputeElectsTheLogWithAllCommittedRecords(t *testing.T) {
	for name, tc := range map[string]struct {
		logs             [3]string
		state, elections string
	}{
		"the leader is short":                  {[3]string{"0|", "0|", "000|"}, "3@2 [3] [] []", "{1 2 [1 2] [] false}"},
		"it has appended, and committed none":  {[3]string{"0|111", "0|1", "000|"}, "3@2 [3] [] []", "{1 2 [1 2] [] false}"},
		"it has committed others in its place": {[3]string{"0|", "01|", "000|"}, "2@2 [2] [] []", "{2 2 [] [1 3] false}"},
		"it has committed more than the other": {[3]string{"0111|", "011|1", "000|"}, "1@2 [1] [] []", "{2 2 [] [2 3] false}"},
		"it lacks nothing committed":           {[3]string{"01|", "01|", "0|00"}, "1@2 [1] [] []", "{1 2 [2 3] [] false}"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFormat2Partition(t)
			w.setISR(1, 2)
			w.disputes(3, 0)
			for i, log := range tc.logs {
				w.want("-1@1 [] [] [1 2]")
				w.reports(ids.Node(i+1), log)
			}
			w.want(tc.state)
			w.wantElections(tc.elections)
		})
	}
}

func TestLogHoldsOnlyThoseRecordsBelowItsStartThatItCanHaveDeleted(t *testing.T) {
	other := &LogReport{End: 2, HighWatermark: 2, Epochs: []EpochEnd{{3, 2}}}
	for name, tc := range map[string]struct {
		report LogReport
		want   bool
	}{
		"it starts in their epoch":      {LogReport{HighWatermark: 5, StartEpoch: 3}, true},
		"it starts in a later epoch":    {LogReport{HighWatermark: 5, StartEpoch: 4}, true},
		"it starts in an earlier epoch": {LogReport{HighWatermark: 5, StartEpoch: 2}, false},
		"it knows no epoch":             {LogReport{HighWatermark: 5, StartEpoch: record.NoEpoch}, true},
		"its release tells no epoch":    {LogReport{}, true},
	} {
		tc.report.Start, tc.report.End = 5, 5
		if got := tc.report.holdsCommitted(other); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestDisputeOfAnEarlierLeaderIsIgnored(t *testing.T) {
	w := newFormat2Partition(t)
	w.fence(1)
	w.disputes(3, 0)
	w.want("2@1 [2 3] [] []")
}

func TestUncleanElectionOverrulesEachReplicaUntilItIsInSync(t *testing.T) {
	w := newFormat2Partition(t, "unclean.leader.election.enable=true")
	w.setISR(1)
	w.fence(1)
	w.reports(2, "0|")
	w.reports(3, "|")
	w.wantElections("{2 0 [] [1 3] false}")
	w.setISR(2, 3)
	w.fence(2)
	w.wantElections("{4 0 [] [1] false}")

	// What broker 1 has as committed was given up, and is no reason to pass over the records that followed.
	w.restart(3, crashed)
	w.reports(1, "000|")
	w.reports(2, "|02")
	w.reports(3, "|022")
	w.want("3@5 [3] [] []")
	w.wantElections("{1 5 [1 2] [1] false}")
}

func TestElectionsAreNotRecordedInFormat1(t *testing.T) {
	w := newPartition(t, "unclean.leader.election.enable=true")
	w.setISR(1)
	w.fence(1, 3)
	w.reports(2, "0|")
	w.want("2@2 [2] [] []")
	w.wantElections("{0 0 [] [] false}")
}

func TestLastReplicaThatWasPutBackWaitsForTheOthers(t *testing.T) {
	w := newFormat2Partition(t)
	for _, id := range (nodeList{3, 2, 1}) {
		w.do(&Heartbeat{Sender: w.as(id), Applied: 1, Leaving: true})
	}
	putBack := *w.Broker(1)
	putBack.Incarnation = metadata.NewUUID()
	w.do(&Registration{Broker: putBack, CleanEpoch: putBack.Epoch - 1, Marked: true})
	w.reports(1, "0|")
	w.restart(3, cleanly)
	w.reports(3, "00|")
	w.want("-1@1 [] [] [1]")
	w.restart(2, cleanly)
	w.reports(2, "000|")
	w.want("2@2 [2] [] []")
	w.wantElections("{3 2 [1 3] [] false}")
}

func TestAwaitedBrokerIsNamedOnce(t *testing.T) {
	w := newFormat2Partition(t)
	w.fence(1, 2, 3)
	w.restart(1, crashed)
	w.restart(2, crashed)
	w.notes = nil
	for range 3 {
		w.reports(1, "0|")
		w.reports(2, "0|")
	}
	if got := w.Awaited(w.Partition(w.id)); !slices.Equal(got, nodeList{3}) {
		t.Errorf("the partition waits for %v", got)
	}
	if len(w.notes) != 1 || !strings.Contains(w.notes[0].text, "waits for broker 3") ||
		!strings.Contains(w.notes[0].text, "kserve topics elect t --unclean") {
		t.Errorf("the log has %v", w.notes)
	}
}

func TestCompleteReplicaThatIsFencedIsNamed(t *testing.T) {
	w := newFormat2Partition(t)
	w.setISR(1, 2)
	w.disputes(3, 0)
	w.reports(3, "000|")
	w.fence(3)
	w.notes = nil
	for range 3 {
		w.reports(1, "0|")
		w.reports(2, "0|")
	}
	w.want("-1@1 [] [] [1 2]")
	if len(w.notes) != 1 || !strings.Contains(w.notes[0].text, "waits for broker 3") {
		t.Errorf("the log has %v", w.notes)
	}
	if got := w.Awaited(w.Partition(w.id)); !slices.Equal(got, nodeList{3}) {
		t.Errorf("health is told that the partition waits for %v", got)
	}
}

func TestAwaitedBrokerIsNamedWhenNoReplicaRuns(t *testing.T) {
	w := newFormat2Partition(t)
	w.fence(1, 2)
	w.notes = nil
	w.fence(3)
	if len(w.notes) == 0 || !strings.Contains(w.notes[len(w.notes)-1].text, "t-0, and wait for broker 3") {
		t.Errorf("the log has %v", w.notes)
	}
}

func TestNoBrokerIsNamedWhileAReportMayEndTheWait(t *testing.T) {
	w := newFormat2Partition(t)
	w.setISR(1, 2)
	w.disputes(3, 0)
	w.fence(3)
	w.notes = nil
	w.reports(1, "0|")
	if len(w.notes) > 0 {
		t.Errorf("the log has %v", w.notes)
	}
}

func TestLogThatBeginsInAGapHoldsWhatWasCompactedThere(t *testing.T) {
	r := &LogReport{Start: 2, End: 9, HighWatermark: 9, StartEpoch: 5, Epochs: []EpochEnd{{5, 9}, {record.NoEpoch, 7}}}
	for end, want := range map[record.Offset]bool{7: true, 8: false} {
		other := &LogReport{End: end, HighWatermark: end, Epochs: []EpochEnd{{3, end}}}
		if got := r.holdsCommitted(other); got != want {
			t.Errorf("of a log that ends at %d: got %v", end, got)
		}
	}
}
