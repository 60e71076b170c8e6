package browse

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// fates tells what became of the transactions of one fetch. Its maps go by producer id.
type fates struct {
	// aborted holds, in order, the first offsets of the aborted transactions whose markers are to come.
	aborted map[int64][]record.Offset
	// open holds the first offset of a transaction that has no marker.
	open map[int64]record.Offset
}

// stableFates is for a read_committed fetch, which ends before any open transaction.
func stableFates(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) fates {
	f := fates{aborted: map[int64][]record.Offset{}}
	for _, a := range aborted {
		f.aborted[a.ProducerID] = append(f.aborted[a.ProducerID], record.Offset(a.FirstOffset))
	}
	return f
}

// unstableFates is for records behind an open transaction. Theirs may have ended long ago, but no
// fetch says how.
func (l *ledLog) unstableFates(from, to record.Offset) (fates, error) {
	f := fates{map[int64][]record.Offset{}, map[int64]record.Offset{}}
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

// of must be given each batch in turn, markers too.
func (f fates) of(b record.Batch) string {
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
