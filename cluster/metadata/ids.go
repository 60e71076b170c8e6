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
