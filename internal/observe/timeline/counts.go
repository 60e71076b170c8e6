package timeline

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Counts are of the changes to partitions that one broker led afterwards. Of the entries that a snapshot has replaced,
// they include only the elections that it proves.
type Counts struct {
	ISRShrinks, ISRGrowths uint64
	// Elections includes the unclean ones, but not the first leader of a new partition.
	Elections, UncleanElections uint64
}

// tally counts for one broker of this process.
type tally struct {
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
	if own := t.tallies[broker]; own != nil {
		return own.Counts
	}
	return Counts{}
}

func (t *Timeline) countFrom(broker ids.Node, incarnation metadata.UUID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tallies == nil {
		t.tallies = map[ids.Node]*tally{}
	}
	if t.tallies[broker] == nil {
		t.tallies[broker] = new(tally)
	}
	t.tallies[broker].incarnation = incarnation
}

// beginTallies starts to count for the brokers whose runs the image has registered.
func (t *Timeline) beginTallies(image *metadata.Image) {
	for id, own := range t.tallies {
		if b := image.Broker(id); b != nil && b.Incarnation == own.incarnation {
			own.begun = true
		}
	}
}

// countElections counts the elections among a partition's turns, each for the broker that won it.
func (t *Timeline) countElections(turns []turn) {
	for _, turn := range turns {
		if own := t.tallies[turn.broker]; turn.kind == Election && own != nil && own.begun {
			own.Elections++
			if turn.election.Unclean() {
				own.UncleanElections++
			}
		}
	}
}

// countISR counts a change of a partition's ISR once, however many replicas have left or joined.
func (t *Timeline) countISR(leader ids.Node, turns []turn) {
	own := t.tallies[leader]
	if own == nil || !own.begun {
		return
	}
	if slices.ContainsFunc(turns, func(t turn) bool { return t.kind == ISRShrink }) {
		own.ISRShrinks++
	}
	if slices.ContainsFunc(turns, func(t turn) bool { return t.kind == ISRGrow }) {
		own.ISRGrowths++
	}
}
