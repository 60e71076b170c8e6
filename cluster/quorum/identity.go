package quorum

import (
	"crypto/rand"
	"encoding/base64"
	"hash/crc32"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// raftID returns a node's Raft id: the node id in the high 32 bits, and a nonzero hash of the directory id in the low
// 32. A node that has lost its disk is therefore a new member to Raft, and is not counted on for the votes and
// entries that it has forgotten.
func raftID(node ids.Node, directory [16]byte) uint64 {
	return uint64(node)<<32 | uint64(max(crc32.ChecksumIEEE(directory[:]), 1))
}

func nodeOf(raftID uint64) ids.Node { return ids.Node(raftID >> 32) }

// clusterIdentity is fixed when a cluster is bootstrapped. It determines the snapshot from which every member's log
// starts: index 1, term 1, the initial voters and the empty state.
type clusterIdentity struct {
	clusterID     string   // "" while the identity is not known
	initialVoters []uint64 // Raft ids
}

func (c *clusterIdentity) Fields(w *wire.Codec) {
	w.String(&c.clusterID)
	wire.Ints(w, &c.initialVoters)
}

func (c *clusterIdentity) known() bool { return c.clusterID != "" }

// valid reports whether the cluster id is well formed, and the initial voters are valid Raft ids in ascending order.
func (c *clusterIdentity) valid() bool {
	for i, id := range c.initialVoters {
		if uint32(id) == 0 || nodeOf(id) < 0 || i > 0 && id <= c.initialVoters[i-1] {
			return false
		}
	}
	return config.CheckClusterID(c.clusterID) == nil && len(c.initialVoters) > 0
}

// sameAs reports whether two identities are equal. It compares the initial voters too, because users may configure
// the same cluster id for several clusters.
func (c *clusterIdentity) sameAs(other clusterIdentity) bool {
	return c.clusterID == other.clusterID && slices.Equal(c.initialVoters, other.initialVoters)
}

// nameBeside returns the words for this cluster in a message that has already named the other cluster.
func (c *clusterIdentity) nameBeside(other clusterIdentity) string {
	if c.clusterID == other.clusterID {
		return "another cluster with the same id"
	}
	return "cluster " + c.clusterID
}

// newClusterIdentity returns the identity of a new cluster, with a random id if clusterID is empty.
func newClusterIdentity(clusterID string, voters []uint64) clusterIdentity {
	slices.Sort(voters)
	for clusterID == "" {
		var id [16]byte
		_, _ = rand.Read(id[:]) // it never fails
		// As in Kafka: an id with a leading dash would be taken for a flag.
		if text := base64.RawURLEncoding.EncodeToString(id[:]); text[0] != '-' {
			clusterID = text
		}
	}
	return clusterIdentity{clusterID, voters}
}
