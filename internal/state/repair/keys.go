package repair

import (
	"encoding/binary"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// These two are the defaults for the coordinators' topics.
	internalPartitions   = 50
	internalSegmentBytes = 8 << 20

	// maxKeys is how many keys of a topic are remembered. Each takes about 100 bytes.
	maxKeys = 100_000
)

// coordinatorKeys holds the partition in which each group and transactional id was found, by topic id. A partition
// without records has no directory, so only the keys tell how many partitions their topic had.
type coordinatorKeys struct {
	codecs *record.Codecs
	found  map[metadata.UUID]map[string]int32
}

func newCoordinatorKeys() coordinatorKeys {
	return coordinatorKeys{record.NewCodecs(), map[metadata.UUID]map[string]int32{}}
}

func (k coordinatorKeys) collect(id log.ID, b record.Batch) {
	if !metadata.IsInternal(id.Topic) || b.Control() {
		return
	}
	if k.found[id.TopicID] == nil {
		k.found[id.TopicID] = map[string]int32{}
	}
	found := k.found[id.TopicID]
	// A batch that cannot be decoded is skipped, and the other keys decide.
	_ = k.codecs.Each(b, func(r record.Record) bool {
		if name, ok := nameIn(id.Topic, r.Key); ok && len(found) < maxKeys {
			found[name] = id.Partition
		}
		return true
	})
}

// nameIn returns the part of a coordinator's key that decides its partition. A group id or transactional id follows the version
// in every kind of key.
func nameIn(topic string, key []byte) (string, bool) {
	if topic == metadata.ShareStateTopic {
		k, err := share.KeyOf(key)
		return k.String(), err == nil
	}
	const head = 4
	if len(key) < head {
		return "", false
	}
	end := head + int(binary.BigEndian.Uint16(key[2:]))
	if end > len(key) {
		return "", false
	}
	return string(key[head:end]), true
}

// partitionCount returns a number of partitions, no lower than least, with which every key maps to the partition in
// which it was found. It prefers the default number.
func (k coordinatorKeys) partitionCount(topic metadata.UUID, least int32) int32 {
	fits := func(count int32) bool {
		for name, partition := range k.found[topic] {
			if coordinator.ShardAmong(name, count) != coordinator.Shard(partition) {
				return false
			}
		}
		return true
	}
	if least <= internalPartitions && fits(internalPartitions) {
		return internalPartitions
	}
	for count := least; count <= maxPartitions; count++ {
		if fits(count) {
			return count
		}
	}
	return max(least, internalPartitions)
}
