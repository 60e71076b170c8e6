package timeline

import (
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
)

// Feed connects one run of a node to a timeline. A node begins by replaying its log, which is no
// news, so entries pass only once it has met a leader. One goroutine calls it: the quorum's loop.
type Feed struct {
	// To may be nil.
	To   *Timeline
	live bool
}

// Applied takes in an entry of the metadata log.
func (f *Feed) Applied(before, after *metadata.Image, records []metadata.Record) {
	if f.live {
		f.To.applied(before, after, records)
	}
}

// Elected takes in the leader of the quorum.
func (f *Feed) Elected(leader config.NodeID, term uint64) {
	if f.live = f.To != nil; f.live {
		f.To.elected(leader, term)
	}
}
