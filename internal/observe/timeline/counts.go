package timeline

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Counts counts changes to partitions. Each change counts for the broker that led the partition after it. Where a snapshot
// has replaced entries of the metadata log, only the elections that the snapshot proves are counted.
type Counts struct {
	ISRShrinks, ISRGrowths uint64
	// Elections includes the unclean ones, but not the first leader of a new partition.
	Elections, UncleanElections uint64
}

// brokerCounter counts for one broker of this process.
type brokerCounter struct {
	Counts
	// incarnation is that of the broker's latest run.
	incarnation metadata.UUID
	// begun is set once one of its runs in this process has registered.
	begun bool
}

// Counts returns the counts of a broker of this process, since the process began.
func (t *Timeline) Counts(broker ids.Node) Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	if own := t.counters[broker]; own != nil {
		return own.Counts
	}
	return Counts{}
}

func (t *Timeline) countFrom(broker ids.Node, incarnation metadata.UUID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counters == nil {
		t.counters = map[ids.Node]*brokerCounter{}
	}
	if t.counters[broker] == nil {
		t.counters[broker] = new(brokerCounter)
	}
	t.counters[broker].incarnation = incarnation
}

// beginCounting starts to count for the brokers whose runs the image has registered.
func (t *Timeline) beginCounting(image *metadata.Image) {
	for id, own := range t.counters {
		if b := image.Broker(id); b != nil && b.Incarnation == own.incarnation {
			own.begun = true
		}
	}
}

// countElections counts the elections among a partition's transitions, each for the broker that won it.
func (t *Timeline) countElections(transitions []transition) {
	for _, tr := range transitions {
		if own := t.counters[tr.broker]; tr.kind == Election && own != nil && own.begun {
			own.Elections++
			if tr.election.Unclean() {
				own.UncleanElections++
			}
		}
	}
}

// countISR counts a change of a partition's ISR once, however many replicas have left or joined.
func (t *Timeline) countISR(leader ids.Node, transitions []transition) {
	own := t.counters[leader]
	if own == nil || !own.begun {
		return
	}
	if slices.ContainsFunc(transitions, func(t transition) bool { return t.kind == ISRShrink }) {
		own.ISRShrinks++
	}
	if slices.ContainsFunc(transitions, func(t transition) bool { return t.kind == ISRGrow }) {
		own.ISRGrowths++
	}
}
