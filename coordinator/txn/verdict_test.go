package txn

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
)

var (
	here, elsewhere = replica.TopicPartition{Topic: "t"}, replica.TopicPartition{Topic: "u"}
	// stranded is producer 7's in epoch 5. Its record was written at 110, after a marker of 100.
	stranded = inquiry{Partition: here, Producer: Producer{7, 5}, Stranded: true, Marked: 100, Written: 110}
)

// opened returns producer 7's transaction in the older flow.
func opened(epoch int16, started int64, p replica.TopicPartition) Status {
	return Status{
		Producer: Producer{7, epoch}, State: kmsg.TransactionStateOngoing, Partitions: []replica.TopicPartition{p},
		Started: started, updated: started, previousID: noID, nextID: noID,
	}
}

// ended returns the prepare and the complete record of a transaction.
func ended(st Status, commit, bump bool, at int64) []Status {
	st = st.decided(commit)
	st.updated = at
	if bump {
		st, _ = st.bumped(8)
	}
	return []Status{st, st.completed()}
}

func TestDecisionOfAStrandedTransaction(t *testing.T) {
	older := func(commit bool, started, at int64) []Status {
		return ended(opened(5, started, here), commit, false, at)
	}
	newer := func(commit bool, epoch int16) []Status { return ended(opened(epoch, 0, elsewhere), commit, true, 0) }
	for name, tc := range map[string]struct {
		history []Status
		want    verdict
	}{
		"no record":                        {nil, unknown},
		"not decided":                      {[]Status{opened(5, 105, here)}, unknown},
		"newer, committed":                 {append(newer(true, 5), newer(false, 6)...), committedAndBumped},
		"newer, aborted":                   {append(newer(true, 4), newer(false, 5)...), abortedAndBumped},
		"newer, only its neighbours":       {append(newer(true, 4), newer(true, 6)...), unknown},
		"newer, compacted":                 {newer(true, 5)[1:], committedAndBumped},
		"older, decided with the marker":   {older(true, 90, 100), unknown},
		"older, decided after the marker":  {older(true, 100, 101), committed},
		"older, its marker is on the way":  {older(true, 100, 100)[:1], committed},
		"older, the first of two counts":   {append(older(false, 105, 120), older(true, 130, 140)...), aborted},
		"older, for another partition":     {ended(opened(5, 105, elsewhere), true, false, 120), unknown},
		"older, of another epoch":          {ended(opened(6, 105, here), true, false, 120), unknown},
		"older, compacted":                 {older(true, 105, 120)[1:], committed},
		"older, compacted, before a write": {older(true, 105, 109)[1:], unknown},
		"older, only a later one is left":  {older(true, 111, 120), unknown},
		"older, only a later one's end":    {older(true, 111, 120)[1:], unknown},
		"older, stamped before it began":   {append(older(false, 90, 100)[1:], older(true, 111, 120)...), committed},
		"older, compacted, begun too soon": {older(true, 99, 120)[1:], unknown},
	} {
		if got := stranded.decisionIn(tc.history); got != tc.want {
			t.Errorf("%s: got verdict %d, want %d", name, got, tc.want)
		}
	}
}

func TestDecisionThatUsedUpTheEpochs(t *testing.T) {
	q := inquiry{Producer: Producer{7, lastEpoch}}
	for _, st := range ended(opened(lastEpoch, 0, here), true, true, 0) {
		if got := q.decisionIn([]Status{st}); got != committedAndBumped {
			t.Errorf("from the %v record alone: got verdict %d", st.State, got)
		}
	}
}

func TestRepairWithoutADecision(t *testing.T) {
	implicit := opened(5, 0, elsewhere)
	implicit.version = BumpingVersion
	for name, tc := range map[string]struct {
		status    Status
		restarted bool
		want      repair
	}{
		"a later epoch":                  {opened(6, 0, here), false, leave},
		"an earlier epoch":               {opened(4, 0, here), false, fence},
		"a successor's earlier epoch":    {opened(4, 0, here), true, leave},
		"a successor has the same epoch": {implicit, true, fence},
		"open in the newer flow":         {implicit, false, include},
		"open in the older flow":         {opened(5, 0, elsewhere), false, fence},
		"ending":                         {opened(4, 0, here).decided(true), false, wait},
	} {
		if got := stranded.repairFor(tc.status, tc.restarted); got != tc.want {
			t.Errorf("%s: got repair %d, want %d", name, got, tc.want)
		}
	}
}
