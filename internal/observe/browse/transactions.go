package browse

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// transactionStates tells what became of the transactions of one fetch. Its maps are keyed by producer id.
type transactionStates struct {
	// aborted holds, in order, the first offsets of the aborted transactions whose markers are to come.
	aborted map[int64][]record.Offset
	// open holds the first offset of a transaction that has no marker.
	open map[int64]record.Offset
}

// stableStates returns the states for a read_committed fetch, which ends before any open transaction.
func stableStates(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) transactionStates {
	f := transactionStates{aborted: map[int64][]record.Offset{}}
	for _, a := range aborted {
		f.aborted[a.ProducerID] = append(f.aborted[a.ProducerID], record.Offset(a.FirstOffset))
	}
	return f
}

// unstableStates returns the states for records past the last stable offset. Their own transactions may have ended
// long ago, but no fetch says how, so it asks the replica.
func (l *leaderLog) unstableStates(from, to record.Offset) (transactionStates, error) {
	f := transactionStates{map[int64][]record.Offset{}, map[int64]record.Offset{}}
	p, err := l.node.Replicas.Partition(metadata.PartitionID{Topic: l.topic.ID, Index: l.index})
	if err != nil {
		return f, err
	}
	// In this order, a transaction that is aborted meanwhile is in both lists rather than in neither.
	producers, err := p.Producers()
	if err != nil {
		return f, err
	}
	for _, producer := range producers {
		if producer.Open {
			f.open[producer.ID] = producer.TransactionStart
		}
	}
	aborted, err := p.Aborted(from, to)
	for _, a := range aborted {
		f.aborted[a.ProducerID] = append(f.aborted[a.ProducerID], a.First)
	}
	return f, err
}

// of returns the state of a batch's transaction, or "" if it is part of none. It must be given every batch in order, markers too.
func (f transactionStates) of(b record.Batch) string {
	if !b.Transactional() {
		return ""
	}
	id := b.ProducerID()
	if firsts := f.aborted[id]; len(firsts) > 0 && firsts[0] <= b.LastOffset() {
		if m, ok := b.Marker(); ok && !m.Commit {
			f.aborted[id] = firsts[1:]
		}
		return "aborted"
	}
	if first, ok := f.open[id]; ok && first <= b.LastOffset() {
		return "open"
	}
	return "committed"
}
