// Package metadata describes the cluster: its brokers, topics, partitions and settings.
//
// The description is an immutable [Image]. The only way from one image to the next is to apply [Record]s, which the
// controller decides and the quorum orders. Applying reads no clock and decides nothing, so every node that has
// applied the same entries holds the same image.
//
// A data directory can be copied, restored from an older copy or started twice. These terms belong to detecting that:
//
//   - An incarnation is the random id of one run of a broker, that is, of one process.
//   - A history is a sequence of metadata entries. A copy of a cluster shares the original's history up to the moment
//     of the copy, and diverges afterwards.
//   - A [Mark] names one point in one history: an entry's index, and the random id of the controller's term.
//   - A birth is a number that the file system gives a data directory, and that a copy does not keep.
//   - A lineage is a random id that a cluster keeps across restarts, and replaces when its voters run on copies.
//
// Two kinds of version allow rolling upgrades. The [Format] versions what kserve's nodes store and send to each
// other. A level is the version of one of Kafka's [Feature]s, which clients see.
//
// The package is internal to the broker and may change in any release.
package metadata

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// Int32s returns node ids as Kafka's messages hold them.
func Int32s(nodeIDs []ids.Node) []int32 {
	list := make([]int32, len(nodeIDs))
	for i, id := range nodeIDs {
		list[i] = int32(id)
	}
	return list
}

// BrokerEpoch tells one run of a broker from the next. Each registration gets a higher one.
type BrokerEpoch int64

// NoBrokerEpoch stands where a broker's epoch is unknown.
const NoBrokerEpoch BrokerEpoch = -1

// UUID identifies a topic, a data directory or one run of a process.
type UUID [16]byte

// NewUUID returns a random id whose text does not start with a dash, which would look like a flag.
func NewUUID() UUID {
	for {
		var id UUID
		rand.Read(id[:])
		if id.String()[0] != '-' {
			return id
		}
	}
}

// String spells the id as Kafka does.
func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// PartitionID identifies a partition permanently. A topic that is recreated under the same name has a new id.
type PartitionID struct {
	Topic UUID
	Index int32
}

// Compare orders partitions by topic id and index.
func (id PartitionID) Compare(other PartitionID) int {
	return cmp.Or(bytes.Compare(id.Topic[:], other.Topic[:]), cmp.Compare(id.Index, other.Index))
}

// Fields implements [wire.Struct].
func (id *PartitionID) Fields(c *wire.Codec) {
	wire.UUID(c, &id.Topic)
	wire.Int(c, &id.Index)
}
