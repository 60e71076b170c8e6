package sim

import (
	"fmt"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// upgrade restarts a node that supports only format 1 as one that supports all.
func (s *simulation) upgrade() {
	for _, m := range s.Machines() {
		if m.oldRelease && !s.claimed[m] && s.rand.IntN(2) == 0 {
			s.takeDownFor(m, func() {
				_ = m.Stop() // on a failing disk the stop is not clean, and says so
				s.History.Add("upgrade %d", m.ID)
				m.oldRelease = false
			}, between(s.rand, longestFault/8))
		}
	}
}

// checkFormat checks that the cluster has no format that one of its nodes could not read.
func (s *simulation) checkFormat(image *metadata.Image) error {
	for _, m := range s.Machines() {
		if m.oldRelease && image.Format() > metadata.Format1 {
			return fmt.Errorf("the cluster has format %d, which node %d does not support", image.Format(), m.ID)
		}
	}
	return nil
}

// upgraded finishes an upgrade, and returns nil once the cluster has the newest format.
func (s *simulation) upgraded() error {
	if format := s.Metadata().Format(); format != metadata.NewestFormat {
		s.upgrade()
		return fmt.Errorf("the cluster has format %d", format)
	}
	return wantNone("faults in progress", len(s.undos))
}
