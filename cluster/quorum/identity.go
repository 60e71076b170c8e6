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

// raftID puts the node id above 32 nonzero bits of the directory id. A node that has lost its disk
// is therefore a stranger to Raft, and never inherits the promises that it has forgotten.
func raftID(node ids.Node, directory [16]byte) uint64 {
	return uint64(node)<<32 | uint64(max(crc32.ChecksumIEEE(directory[:]), 1))
}

func nodeOf(raftID uint64) ids.Node { return ids.Node(raftID >> 32) }

// clusterIdentity is the founding of a cluster. Every member's log starts from the same snapshot, which
// follows from it: index 1, term 1, the voters as voters, and the empty state.
type clusterIdentity struct {
	clusterID     string   // "" while the charter is not known
	initialVoters []uint64 // Raft ids
}

func (c *clusterIdentity) Fields(w *wire.Codec) {
	w.String(&c.clusterID)
	wire.Ints(w, &c.initialVoters)
}

func (c *clusterIdentity) known() bool { return c.clusterID != "" }

// valid reports whether Raft can start from the charter.
func (c *clusterIdentity) valid() bool {
	for i, id := range c.initialVoters {
		if uint32(id) == 0 || nodeOf(id) < 0 || i > 0 && id <= c.initialVoters[i-1] {
			return false
		}
	}
	return config.CheckClusterID(c.clusterID) == nil && len(c.initialVoters) > 0
}

// sameAs goes by the voters too, since a configured id may be given to one cluster after another.
func (c *clusterIdentity) sameAs(other clusterIdentity) bool {
	return c.clusterID == other.clusterID && slices.Equal(c.initialVoters, other.initialVoters)
}

// nameBeside names the cluster in a sentence that has named the other one before.
func (c *clusterIdentity) nameBeside(other clusterIdentity) string {
	if c.clusterID == other.clusterID {
		return "another cluster with the same id"
	}
	return "cluster " + c.clusterID
}

// newClusterIdentity draws an id if it is given none.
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
