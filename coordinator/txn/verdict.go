package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
)

// inquiry asks what has become of a transaction that is open in a partition. A partition knows
// the producer but not its transactional id, so every coordinator is asked.
type inquiry struct {
	Partition replica.TopicPartition `json:"partition"`
	Producer  Producer               `json:"producer"`
	// OpenFor is how long it has been open, at least.
	OpenFor time.Duration `json:"open_for"`
	// Stranded says that it was still open after the coordinators had said that it is not under way. Until
	// then, its marker may simply have arrived after the question left.
	Stranded bool `json:"stranded"`
	// Marked and Written are set if it is stranded. See [replica.Undecided.Times].
	Marked  int64 `json:"marked"`
	Written int64 `json:"written"`
}

// verdict answers an inquiry. Of several, the greatest holds. Nodes send the values to each other.
type verdict int8

const (
	// unknown says that the shard knows nothing of the producer.
	unknown verdict = iota
	// notUnderWay answers an inquiry that is not stranded yet.
	notUnderWay
	// These four name the marker to write. The last two have an epoch of their own.
	aborted
	committed
	abortedAndBumped
	committedAndBumped
	// askAgain says that the coordinator cannot tell yet.
	askAgain
	// underWay says that the coordinator will send the partition a marker when the transaction ends.
	underWay
)

func outcome(commit, bumped bool) verdict {
	switch {
	case commit && bumped:
		return committedAndBumped
	case bumped:
		return abortedAndBumped
	case commit:
		return committed
	}
	return aborted
}

// underWayIn reports whether a status is that of the transaction in question, with its partition.
func (q inquiry) underWayIn(st Status) bool {
	return st.ongoing() && st.Producer == q.Producer && st.holds(q.Partition)
}

// decisionIn returns how a stranded transaction ended, by its producer's records in the order of the
// log, or unknown.
//
// A decision that raises the epoch is that of the one transaction in the epoch before, whichever partitions
// it lists. In the older flow many transactions share an epoch, and the stranded one is the first with
// this partition to be decided after the partition's last marker.
//
// That takes a history which reaches back to the transaction. If compaction has left only later ones, their
// outcomes say nothing of it.
func (q inquiry) decisionIn(history []Status) verdict {
	reachesBack := len(history) > 0 && history[0].Started <= max(q.Marked, q.Written)
	for i, st := range history {
		if st.ongoing() || st.State == kmsg.TransactionStateEmpty {
			continue
		}
		var ends bool
		switch {
		case st.version >= BumpingVersion:
			ends = st.succeeds(q.Producer) || st.Producer == Producer{q.Producer.ID, q.Producer.Epoch + 1}
		case st.Producer != q.Producer:
		case st.ending() && i == len(history)-1:
			// No transaction follows the last record, so if that is a decision its marker is still to come.
			ends = st.holds(q.Partition)
		case !reachesBack:
		case st.ending():
			ends = st.holds(q.Partition) && st.updated > q.Marked
		case i == 0 || !history[i-1].ending():
			// Compaction has taken the record that lists the partitions, and only the times are left.
			ends = st.Started >= q.Marked && st.updated >= q.Written
		}
		if ends {
			return outcome(st.commits(), st.version >= BumpingVersion)
		}
	}
	return unknown
}

// remedy is what a coordinator does about a stranded transaction for which it has no decision.
type remedy int

const (
	// leave changes nothing, as the transaction's producer cannot commit anything.
	leave remedy = iota
	// wait is for another transaction's markers, which keep the status from changing.
	wait
	// include adds the partition to its transaction again.
	include
	// fence aborts in the epoch after the transaction's, so that its producer cannot commit the rest.
	fence
)

// remedyIn chooses by the status of the producer's transactional id. Restarted says that another producer
// has started with that id since the transaction began. It may have been given an epoch that was lost.
func (q inquiry) remedyIn(st Status, restarted bool) remedy {
	switch {
	case st.ID != q.Producer.ID || st.Epoch > q.Producer.Epoch:
		return leave
	case restarted && st.Epoch < q.Producer.Epoch:
		return leave
	case st.ending():
		return wait
	case !restarted && st.ongoing() && st.Producer == q.Producer && st.version >= BumpingVersion:
		return include
	}
	return fence
}
