package quorum

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

// A StoppedNode is a stopped node and its log.
type StoppedNode struct {
	Owner
	Log *Stored
}

// LostVoter names a voter that must be rebuilt from the other nodes' logs before the quorum can work, and says why.
type LostVoter struct {
	Voter ids.Node
	Cause string
}

// FindLostVoter examines the stopped nodes of a cluster, and returns nil if its voters can form a quorum without
// losing metadata. A voter that is not among the nodes counts as lost.
func FindLostVoter(nodes []StoppedNode) *LostVoter {
	newest := Newest(nodes)
	if newest == nil {
		return nil
	}
	voters := newest.contents.members().voters
	lost := slices.DeleteFunc(slices.Clone(voters), func(id uint64) bool {
		return slices.ContainsFunc(nodes, func(n StoppedNode) bool { return n.raftID() == id })
	})
	if len(lost) > 0 && 2*len(lost) >= len(voters) {
		return &LostVoter{nodeOf(lost[0]), fmt.Sprintf("the data directory of voter %s is lost, but %s shows a cluster that needs it",
			listOf(nodesOf(lost)), newest.file.path)}
	}
	if len(voters) != 1 {
		return nil
	}
	voter := nodes[slices.IndexFunc(nodes, func(n StoppedNode) bool { return n.raftID() == voters[0] })]
	for _, n := range nodes {
		if voter.Log.Readable() && n.Log.Readable() && voter.Log.SameCluster(n.Log) && voter.Log.Lacks(n.Log) {
			return &LostVoter{voter.NodeID, fmt.Sprintf("the only voter's %s was put back to an older state: it lacks entry %d of %s",
				voter.Log.file.path, n.Log.LastIndex(), n.Log.file.path)}
		}
	}
	return nil
}

func listOf(nodes []ids.Node) string {
	text := fmt.Sprint(nodes[0])
	for _, id := range nodes[1:] {
		text += fmt.Sprint(" and voter ", id)
	}
	return text
}

// Newest returns the log that has come furthest in the cluster that most of the logs belong to, or nil.
func Newest(nodes []StoppedNode) (newest *Stored) {
	most := 0
	for _, n := range nodes {
		if !n.Log.Readable() {
			continue
		}
		sameCluster := 0
		for _, other := range nodes {
			if other.Log.Readable() && other.Log.SameCluster(n.Log) {
				sameCluster++
			}
		}
		if sameCluster > most || sameCluster == most && n.Log.Compare(newest) > 0 {
			newest, most = n.Log, sameCluster
		}
	}
	return newest
}

// Lacks reports whether another log of the cluster ends in an entry that this one is known not to hold.
func (s *Stored) Lacks(other *Stored) bool {
	end, own := other.end(), s.contents
	switch {
	case end.index > s.LastIndex():
		return true
	case end.index > own.snapshot.index:
		return own.update.entries[end.index-own.snapshot.index-1].GetTerm() != end.term
	case end.index == own.snapshot.index:
		return end.term != own.snapshot.term
	}
	return end.term > own.snapshot.term
}

// CheckpointsAgree reports whether the checkpoints alone show that no other node's log is ahead of the voter's. The
// arguments are folders, as in Options.Dir. It saves most starts from reading the other nodes' logs.
func CheckpointsAgree(disk vfs.FS, voter string, others []string) bool {
	own, err := readCheckpoint(disk, voter)
	return err == nil && own.self != 0 && !slices.ContainsFunc(others, func(dir string) bool {
		other, err := readCheckpoint(disk, dir)
		return err != nil || other.self == 0 || other.term != own.term || other.last == 0 || other.last > own.last
	})
}
