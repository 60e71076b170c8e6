package quorum

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/wire"
)

// raftID puts the node id above 32 nonzero bits of the directory id. A node that has lost its disk
// is therefore a stranger to Raft, and never inherits the promises that it has forgotten.
func raftID(node config.NodeID, directory [16]byte) uint64 {
	return uint64(node)<<32 | uint64(max(crc32.ChecksumIEEE(directory[:]), 1))
}

func nodeOf(raftID uint64) config.NodeID { return config.NodeID(raftID >> 32) }

// charter is the founding of a cluster. Every member's log starts from the same snapshot, which
// follows from it: index 1, term 1, the founders as voters, and the empty state.
type charter struct {
	clusterID string   // "" while the charter is not known
	founders  []uint64 // Raft ids
}

func (c *charter) Fields(w *wire.Codec) {
	w.String(&c.clusterID)
	wire.Ints(w, &c.founders)
}

func (c *charter) known() bool { return c.clusterID != "" }

// valid reports whether Raft can start from the charter.
func (c *charter) valid() bool {
	for i, id := range c.founders {
		if uint32(id) == 0 || nodeOf(id) < 0 || i > 0 && id <= c.founders[i-1] {
			return false
		}
	}
	return config.CheckClusterID(c.clusterID) == nil && len(c.founders) > 0
}

// sameAs goes by the founders too, since a configured id may be given to one cluster after another.
func (c *charter) sameAs(other charter) bool {
	return c.clusterID == other.clusterID && slices.Equal(c.founders, other.founders)
}

// nameBeside names the cluster in a sentence that has named the other one before.
func (c *charter) nameBeside(other charter) string {
	if c.clusterID == other.clusterID {
		return "another cluster with the same id"
	}
	return "cluster " + c.clusterID
}

// newCharter draws an id if it is given none.
func newCharter(clusterID string, founders []uint64) charter {
	slices.Sort(founders)
	for clusterID == "" {
		var id [16]byte
		_, _ = rand.Read(id[:]) // it never fails
		// As in Kafka: an id with a leading dash would be taken for a flag.
		if text := base64.RawURLEncoding.EncodeToString(id[:]); text[0] != '-' {
			clusterID = text
		}
	}
	return charter{clusterID, founders}
}

// openOwnLog opens the log and checks that it is this node's. The contents are nil if there is none.
func openOwnLog(o Options) (*logFile, *contents, error) {
	const remedy = "restore the data directory as a whole, or empty it so that the node joins anew and copies from the others"
	file, stored, err := openLogFile(o.FS, o.Dir)
	self := raftID(o.NodeID, o.DirectoryID)
	switch {
	case err != nil:
	case stored == nil && o.ClusterID != "":
		err = fmt.Errorf("%s is missing, but the data directory belongs to cluster %s: %s", file.path, o.ClusterID, remedy)
	case stored == nil && o.Joining && len(o.Voters) == 0:
		err = errors.New("this node is to join a cluster, but knows none of its voters: name them with --voters")
	case stored == nil:
	case o.ClusterID != "" && o.ClusterID != stored.charter.clusterID:
		err = fmt.Errorf("%s belongs to cluster %s, but the data directory to cluster %s: %s",
			file.path, stored.charter.clusterID, o.ClusterID, remedy)
	case stored.self != self:
		err = fmt.Errorf("%s was written in another data directory (node %d, Raft id %x; this is node %d, Raft id %x): %s",
			file.path, nodeOf(stored.self), stored.self, o.NodeID, self, remedy)
	}
	return file, stored, err
}
