package txn

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
)

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort

	commit, abort = true, false
)

// inEpoch returns producer 7 in an epoch.
func inEpoch(epoch int16) Producer { return Producer{7, epoch} }

// in returns a status of producer 7 whose epoch no earlier producer may claim.
func in(state kmsg.TransactionState, epoch int16) Status {
	return Status{Producer: inEpoch(epoch), State: state, previousID: noID, nextID: noID}
}

// bumpedTo returns a status of producer 7 whose epoch was made from the epoch before.
func bumpedTo(state kmsg.TransactionState, epoch int16) Status {
	return Status{Producer: inEpoch(epoch), State: state, previousID: 7, nextID: noID, version: BumpingVersion}
}

var (
	// In these two, producer 7 has committed in its last epoch, and producer 8 takes over.
	handingOver = Status{Producer: inEpoch(lastEpoch + 1), State: prepareCommit, previousID: 7, nextID: 8, version: BumpingVersion}
	handedOver  = Status{Producer: Producer{8, 0}, State: completeCommit, previousID: 7, nextID: noID, version: BumpingVersion}

	// errRepeat stands in the tables for a request that succeeds without a record.
	errRepeat = errors.New("a repeat")
)

func TestMayEnd(t *testing.T) {
	type cases map[string]struct {
		status Status
		from   Producer
		commit bool
		want   error
	}
	older := cases{
		"commit":                           {in(ongoing, 5), inEpoch(5), commit, nil},
		"abort":                            {in(ongoing, 5), inEpoch(5), abort, nil},
		"an earlier epoch":                 {in(ongoing, 5), inEpoch(4), commit, kerr.ProducerFenced},
		"a later epoch":                    {in(ongoing, 5), inEpoch(6), commit, kerr.ProducerFenced},
		"another producer id":              {in(ongoing, 5), Producer{8, 5}, commit, kerr.InvalidProducerIDMapping},
		"commit before any transaction":    {in(empty, 5), inEpoch(5), commit, kerr.InvalidTxnState},
		"abort before any transaction":     {in(empty, 5), inEpoch(5), abort, kerr.InvalidTxnState},
		"retry while committing":           {in(prepareCommit, 5), inEpoch(5), commit, kerr.ConcurrentTransactions},
		"retry while aborting":             {in(prepareAbort, 5), inEpoch(5), abort, kerr.ConcurrentTransactions},
		"abort while committing":           {in(prepareCommit, 5), inEpoch(5), abort, kerr.InvalidTxnState},
		"commit while aborting":            {in(prepareAbort, 5), inEpoch(5), commit, kerr.InvalidTxnState},
		"retry of a commit":                {in(completeCommit, 5), inEpoch(5), commit, errRepeat},
		"retry of an abort":                {in(completeAbort, 5), inEpoch(5), abort, errRepeat},
		"abort after a commit":             {in(completeCommit, 5), inEpoch(5), abort, kerr.InvalidTxnState},
		"commit after an abort":            {in(completeAbort, 5), inEpoch(5), commit, kerr.InvalidTxnState},
		"abort after a timeout has bumped": {bumpedTo(completeAbort, 6), inEpoch(5), abort, kerr.ProducerFenced},
	}
	newer := cases{
		"commit":                                {in(ongoing, 5), inEpoch(5), commit, nil},
		"abort":                                 {in(ongoing, 5), inEpoch(5), abort, nil},
		"an earlier epoch":                      {in(ongoing, 5), inEpoch(4), commit, kerr.ProducerFenced},
		"a later epoch":                         {in(ongoing, 5), inEpoch(6), commit, kerr.ProducerFenced},
		"another producer id":                   {in(ongoing, 5), Producer{8, 5}, commit, kerr.InvalidProducerIDMapping},
		"commit before any transaction":         {in(empty, 5), inEpoch(5), commit, kerr.InvalidTxnState},
		"abort before any transaction":          {in(empty, 5), inEpoch(5), abort, nil},
		"commit between transactions":           {bumpedTo(completeCommit, 6), inEpoch(6), commit, kerr.InvalidTxnState},
		"abort between transactions":            {bumpedTo(completeCommit, 6), inEpoch(6), abort, nil},
		"retry while committing":                {bumpedTo(prepareCommit, 6), inEpoch(5), commit, kerr.ConcurrentTransactions},
		"abort while committing":                {bumpedTo(prepareCommit, 6), inEpoch(5), abort, kerr.InvalidTxnState},
		"the next transaction while committing": {bumpedTo(prepareCommit, 6), inEpoch(6), abort, kerr.ConcurrentTransactions},
		"retry of a commit":                     {bumpedTo(completeCommit, 6), inEpoch(5), commit, errRepeat},
		"retry of an abort":                     {bumpedTo(completeAbort, 6), inEpoch(5), abort, errRepeat},
		"commit after an abort":                 {bumpedTo(completeAbort, 6), inEpoch(5), commit, kerr.InvalidTxnState},
		"retry from two epochs back":            {bumpedTo(completeCommit, 6), inEpoch(4), commit, kerr.ProducerFenced},
		"abort after a new producer's abort":    {in(completeAbort, 6), inEpoch(5), abort, kerr.ProducerFenced},
		"the epoch from before a recovery":      {bumpedTo(empty, 6), inEpoch(5), abort, kerr.ProducerFenced},
		"retry while the id changes":            {handingOver, inEpoch(lastEpoch), commit, kerr.ConcurrentTransactions},
		"the next id while the id changes":      {handingOver, Producer{8, 0}, abort, kerr.ConcurrentTransactions},
		"the epoch reserved for markers":        {handingOver, inEpoch(lastEpoch + 1), abort, kerr.ProducerFenced},
		"retry after the id has changed":        {handedOver, inEpoch(lastEpoch), commit, errRepeat},
		"an earlier epoch of the old id":        {handedOver, inEpoch(lastEpoch - 1), commit, kerr.InvalidProducerIDMapping},
	}
	for flow, cases := range map[flow]cases{olderFlow: older, newerFlow: newer} {
		for name, tc := range cases {
			repeat, got := tc.status.mayEnd(tc.from, tc.commit, flow == newerFlow)
			if repeat {
				got = errRepeat
			}
			wantErr(t, string(flow)+", "+name, got, tc.want)
		}
	}
}

func TestInitialized(t *testing.T) {
	const unused = 9
	type result struct {
		State      kmsg.TransactionState
		Producer   Producer
		previousID int64
		nextID     int64
	}
	for name, tc := range map[string]struct {
		status *Status
		was    Producer
		want   result
		err    error
	}{
		"an unknown id":             {nil, NoProducer, result{empty, Producer{unused, 0}, noID, noID}, nil},
		"recovery of an unknown id": {nil, inEpoch(5), result{empty, Producer{unused, 0}, noID, noID}, nil},

		"a new producer":                {new(in(completeCommit, 5)), NoProducer, result{empty, inEpoch(6), noID, noID}, nil},
		"recovery":                      {new(in(empty, 5)), inEpoch(5), result{empty, inEpoch(6), 7, noID}, nil},
		"retry of a recovery":           {new(bumpedTo(empty, 6)), inEpoch(5), result{empty, inEpoch(6), 7, noID}, nil},
		"recovery after a timeout":      {new(bumpedTo(completeAbort, 6)), inEpoch(5), result{empty, inEpoch(6), 7, noID}, nil},
		"recovery from two epochs back": {status: new(bumpedTo(empty, 6)), was: inEpoch(4), err: kerr.ProducerFenced},
		"recovery after a new producer": {status: new(in(empty, 6)), was: inEpoch(5), err: kerr.ProducerFenced},
		"recovery from a later epoch":   {status: new(in(empty, 5)), was: inEpoch(6), err: kerr.ProducerFenced},
		"recovery of another id":        {status: new(in(empty, 5)), was: Producer{8, 5}, err: kerr.ProducerFenced},

		"a new producer aborts and fences": {new(in(ongoing, 5)), NoProducer, result{prepareAbort, inEpoch(6), noID, noID}, nil},
		"recovery aborts":                  {new(in(ongoing, 5)), inEpoch(5), result{prepareAbort, inEpoch(6), 7, noID}, nil},
		"a fenced producer aborts nothing": {status: new(in(ongoing, 5)), was: inEpoch(4), err: kerr.ProducerFenced},
		"while committing":                 {status: new(in(prepareCommit, 5)), was: NoProducer, err: kerr.ConcurrentTransactions},
		"while aborting":                   {status: new(in(prepareAbort, 5)), was: inEpoch(5), err: kerr.ConcurrentTransactions},

		"one epoch left":             {new(in(empty, lastEpoch-1)), NoProducer, result{empty, inEpoch(lastEpoch), noID, noID}, nil},
		"no epoch left":              {new(in(empty, lastEpoch)), NoProducer, result{empty, Producer{unused, 0}, noID, noID}, nil},
		"recovery in the last epoch": {new(in(empty, lastEpoch)), inEpoch(lastEpoch), result{empty, Producer{unused, 0}, 7, noID}, nil},
		"abort in the last epoch": {
			new(in(ongoing, lastEpoch)), inEpoch(lastEpoch), result{prepareAbort, inEpoch(lastEpoch + 1), 7, unused}, nil,
		},
		"recovery after the id has changed": {&handedOver, inEpoch(lastEpoch), result{empty, Producer{8, 0}, 7, noID}, nil},
	} {
		next, err := initialized(tc.status, tc.was, time.Minute, unused)
		wantErr(t, name, err, tc.err)
		if err != nil {
			continue
		}
		equal(t, name, result{next.State, next.Producer, next.previousID, next.nextID}, tc.want)
		if next.State == empty {
			equal(t, name+": the timeout", next.Timeout, time.Minute)
		}
		_, err = initialized(tc.status, tc.was, time.Minute, noID)
		equal(t, name+": whether it asks for an id", errors.Is(err, errNeedsID), next.next().ID == unused)
	}
}

func TestExtended(t *testing.T) {
	const before, now = 100, 200
	type partitions = []replica.TopicPartition
	t0, t1, u0 := replica.TopicPartition{Topic: "t"}, replica.TopicPartition{Topic: "t", Index: 1}, replica.TopicPartition{Topic: "u"}
	open := func(started int64, version int16, all ...replica.TopicPartition) Status {
		st := in(ongoing, 5)
		st.Started, st.version, st.Partitions = started, version, all
		return st
	}
	for name, tc := range map[string]struct {
		status Status
		flow   flow
		add    partitions
		want   Status
	}{
		"the first addition begins a transaction":  {in(empty, 5), olderFlow, partitions{t0}, open(now, 0, t0)},
		"a later one keeps the start":              {open(before, 0, t0), olderFlow, partitions{u0}, open(before, 0, t0, u0)},
		"partitions are sorted, and listed once":   {open(before, 0, t1), olderFlow, partitions{u0, t1, t0, u0}, open(before, 0, t0, t1, u0)},
		"the previous epoch can no longer retry":   {bumpedTo(completeCommit, 5), newerFlow, partitions{t0}, open(now, BumpingVersion, t0)},
		"a producer may go back to the older flow": {bumpedTo(completeAbort, 5), olderFlow, partitions{t0}, open(now, 0, t0)},
	} {
		a := Addition{Transaction: replica.Transaction{Implicit: tc.flow == newerFlow}, Partitions: tc.add}
		equal(t, name, tc.status.extended(a, time.UnixMilli(now)), tc.want)
	}

	// Replies and marker batches share the slice with the status.
	shared := append(make(partitions, 0, 2), u0)
	open(before, 0, shared...).extended(Addition{Partitions: partitions{t0}}, time.UnixMilli(now))
	equal(t, "the partitions of the earlier status", shared, partitions{u0})
}

func TestBumpedAndCompleted(t *testing.T) {
	for name, tc := range map[string]struct {
		epoch              int16
		prepared, complete Status
	}{
		"an early epoch": {5, bumpedTo(prepareCommit, 6), bumpedTo(completeCommit, 6)},
		"one epoch left": {lastEpoch - 1, bumpedTo(prepareCommit, lastEpoch), bumpedTo(completeCommit, lastEpoch)},
		"no epoch left":  {lastEpoch, handingOver, handedOver},
	} {
		decided := in(ongoing, tc.epoch).decided(commit)
		prepared, err := decided.bumped(8)
		wantErr(t, name, err, nil)
		equal(t, name+": the prepare record", prepared, tc.prepared)
		equal(t, name+": the complete record", prepared.completed(), tc.complete)
		_, err = decided.bumped(noID)
		equal(t, name+": whether it asks for an id", errors.Is(err, errNeedsID), tc.epoch == lastEpoch)
	}
}

func TestStatusSurvivesEncoding(t *testing.T) {
	full := handingOver
	full.Timeout, full.Started, full.updated = time.Minute, 100, 200
	full.Partitions = AppendTopic(AppendTopic(nil, "t", []int32{0, 2}), "u", []int32{1})
	for _, st := range []Status{in(empty, 0), full, handedOver} {
		decoded, err := decodeStatus(st.encode("p").Value)
		wantErr(t, st.State.String(), err, nil)
		equal(t, st.State.String(), decoded, st)
	}
}
