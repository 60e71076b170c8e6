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
	// OpenFor is a lower bound for how long the transaction has been open.
	OpenFor time.Duration `json:"open_for"`
	// Stranded says that the transaction was still open after the coordinators had answered that it is not under way.
	// The first such answer proves nothing, because the marker may have arrived after the inquiry was sent.
	Stranded bool `json:"stranded"`
	// Marked and Written are set only if Stranded is. See [replica.Undecided.Times].
	Marked  int64 `json:"marked"`
	Written int64 `json:"written"`
}

// verdict answers an inquiry. If shards give different verdicts, the greatest one counts. Nodes send the numbers to each
// other, so they must not change.
type verdict int8

const (
	// unknown says that the shard knows nothing of the producer.
	unknown verdict = iota
	// notUnderWay says that the shard knows the producer but not this transaction. It answers only while Stranded is false.
	notUnderWay
	// These four name the marker to write. With the last two, the marker has the epoch after the transaction's.
	aborted
	committed
	abortedAndBumped
	committedAndBumped
	// askAgain says that the coordinator cannot tell yet.
	askAgain
	// underWay says that the coordinator will send the partition a marker when the transaction ends.
	underWay
)

// outcome returns the verdict that names a marker.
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

// underWayIn reports whether a status has the inquiry's transaction as ongoing, and includes its partition.
func (q inquiry) underWayIn(st Status) bool {
	return st.ongoing() && st.Producer == q.Producer && st.holds(q.Partition)
}

// decisionIn returns how a stranded transaction ended, or unknown. The history has the producer's records in log order.
//
// A decision that bumps the epoch belongs to the only transaction of the epoch before, whichever partitions it lists. In
// the older flow many transactions share an epoch. There, the stranded transaction is the first one that includes the
// partition and was decided after the partition's last marker.
//
// The second rule needs a history that reaches back to the transaction. If compaction has left only later transactions,
// their outcomes say nothing about it.
func (q inquiry) decisionIn(history []Status) verdict {
	reachesBack := len(history) > 0 && history[0].Started <= max(q.Marked, q.Written)
	for i, st := range history {
		if st.ongoing() || st.State == kmsg.TransactionStateEmpty {
			continue
		}
		var ends bool
		switch {
		case st.version >= BumpingVersion:
			ends = st.bumpedFrom(q.Producer) || st.Producer == Producer{q.Producer.ID, q.Producer.Epoch + 1}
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

// repair is what a coordinator does about a stranded transaction for which it has no decision.
type repair int

const (
	// leave changes nothing, because the transaction's producer can no longer commit.
	leave repair = iota
	// wait tries again later, because the status cannot change while another transaction's markers are being written.
	wait
	// include adds the partition to its transaction again.
	include
	// fence aborts in the epoch after the transaction's, so that its producer cannot commit the rest.
	fence
)

// repairFor chooses a repair from the status of the producer's transactional id. Restarted says that a new producer has
// initialized that id since the transaction began. If the coordinator has lost records, the new producer may have been
// given the same epoch as the old one, or a lower one.
func (q inquiry) repairFor(st Status, restarted bool) repair {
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
