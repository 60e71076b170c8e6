package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// errShortOfMemory has a code on which clients try again, since the shortage may pass.
var errShortOfMemory = errcode.New(kerr.CoordinatorLoadInProgress,
	"The coordinator is short of memory: delete groups that are not in use, or raise its memory limit.")

// slackBytes is the size up to which a known member's subscription or assignment is accepted even when memory is short, so
// that a running group can still rebalance.
const slackBytes = 8 << 10

func (s *shard) lacksMemoryFor(g config.Growth) bool { return s.config.Limits.Heap.Refuses(g) }

// joinGrows reports whether a join adds to the group's memory. known is nil for a new member.
func joinGrows(known *classicMember, req JoinRequest) bool {
	size := memberSize(req.Client, req.InstanceID, req.Protocols)
	return known == nil || size > max(memberSize(known.client, known.instanceID, known.protocols), memberBytes+slackBytes)
}

// assignmentsGrow reports whether the leader's assignments add to the group's memory.
func (g *classicGroup) assignmentsGrow(assignments map[string][]byte) bool {
	growth := 0
	for id, m := range g.members {
		growth += len(assignments[id]) - max(len(m.assignment), slackBytes)
	}
	return growth > 0
}

// commitGrows reports whether a commit has a partition that is new to the group, or much longer metadata.
func (s *shard) commitGrows(group string, offsets []*Offset) bool {
	const slack = 64
	held := s.offsets.of(group).committed
	for _, o := range offsets {
		old, known := held[o.Partition]
		if !known || len(o.Metadata) > len(old.Metadata)+slack {
			return true
		}
	}
	return false
}
