package quorum

import (
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
)

// SendToVoters sends a call to every other linked voter, so that whichever of them leads serves it. It never blocks
// and returns no response. Unlike [Node.Call], it works while this node's loop waits for the disk.
func (n *Node) SendToVoters(request []byte) {
	links := n.voterLinks.Load()
	if links == nil {
		return
	}
	for _, k := range *links {
		k.send(wire.Append(newFrame(kindCall), &envelope{payload: request})) // No call has the id 0, so the reply is dropped.
	}
}

func (l *loop) publishVoterLinks() {
	var room [8]*link
	links := room[:0]
	for _, id := range l.listed {
		if k := l.peers.newest(id); k != nil {
			links = append(links, k)
		}
	}
	if old := l.node.voterLinks.Load(); old == nil || !slices.Equal(*old, links) {
		l.node.voterLinks.Store(new(slices.Clone(links)))
	}
}
