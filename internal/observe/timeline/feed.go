package timeline

import (
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// minGapSilence keeps a short election timeout from turning every hiccup of a busy machine into a gap.
const minGapSilence = 2 * time.Second

// Feed connects one run of a node to a timeline. The quorum's loop calls Applied, InTouch and Elected.
type Feed struct {
	to   *Timeline
	node ids.Node
	// image is the node's newest.
	image *metadata.Image
}

// NewFeed returns the feed of a node that is starting. If the timeline is nil, the feed records nothing.
func NewFeed(to *Timeline, node ids.Node, electionTimeout time.Duration) *Feed {
	if to != nil {
		// Voters replace a silent controller within two election timeouts, and nothing is decided meanwhile.
		to.attach(node, max(2*electionTimeout, minGapSilence))
	}
	return &Feed{to: to, node: node, image: metadata.Empty()}
}

// CountFrom names this run of the broker. The broker's [Counts] begin when the first of its runs in this process
// registers, so that a new process never counts again what an earlier one has counted.
func (f *Feed) CountFrom(incarnation metadata.UUID) {
	if f.to != nil {
		f.to.countFrom(f.node, incarnation)
	}
}

// Applied takes in an entry of the metadata log, or a snapshot.
func (f *Feed) Applied(step metadata.Step) {
	f.image = step.Image
	if f.to != nil {
		f.to.applied(step)
	}
}

// InTouch notes that the node has heard from the controller, or is the controller.
func (f *Feed) InTouch(soleVoter bool) {
	if f.to != nil {
		f.to.touch(f.node, f.image, soleVoter)
	}
}

// Elected takes in the leader of the quorum.
func (f *Feed) Elected(leader ids.Node, term uint64) {
	if f.to != nil {
		f.to.elected(leader, term)
	}
}

// Close notes that the run has ended.
func (f *Feed) Close() {
	if f.to != nil {
		f.to.detach(f.node)
	}
}
