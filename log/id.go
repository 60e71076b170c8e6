package log

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/wire"
)

// tempSuffix marks a directory that is being created or removed. Such a directory is named after the topic id, because
// a topic's name may be too long to take a suffix.
const tempSuffix = ".aside"

// ID names a partition.
type ID struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
}

// String returns "topic-partition", which is also the name of the partition's directory.
func (id ID) String() string { return id.Topic + "-" + strconv.Itoa(int(id.Partition)) }

func (id *ID) fields(c *wire.Codec) {
	c.String(&id.Topic)
	wire.UUID(c, &id.TopicID)
	wire.Int(c, &id.Partition)
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Partition, other.Partition),
		bytes.Compare(id.TopicID[:], other.TopicID[:]))
}

// check rejects an id whose directory name would lead outside the data directory.
func (id ID) check() error {
	if id.Topic == "" || id.Partition < 0 || strings.ContainsAny(id.Topic, "/\\:\x00") {
		return fmt.Errorf("%q cannot name a partition's directory", id.String())
	}
	return nil
}

// parsePartitionName is the inverse of [ID.String]. The name does not contain the topic id, so that stays zero.
func parsePartitionName(name string) (id ID, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	partition, _ := strconv.ParseUint(name[dash+1:], 10, 31) // Whatever fails to parse fails the comparison below.
	id = ID{Topic: name[:max(dash, 0)], Partition: int32(partition)}
	return id, dash > 0 && id.String() == name
}

// partitionKey identifies a partition by topic id, so it also distinguishes topics that have had the same name.
type partitionKey struct {
	topicID   [16]byte
	partition int32
}

func (id ID) key() partitionKey { return partitionKey{id.TopicID, id.Partition} }

func (k partitionKey) tempName() string {
	return fmt.Sprintf("%x.%d%s", k.topicID, k.partition, tempSuffix)
}

func parseTempName(name string) (k partitionKey, ok bool) {
	topic, partition, _ := strings.Cut(strings.TrimSuffix(name, tempSuffix), ".")
	// Whatever fails to parse also fails the comparison below.
	topicID, _ := hex.DecodeString(topic)
	n, _ := strconv.ParseInt(partition, 10, 32)
	copy(k.topicID[:], topicID)
	k.partition = int32(n)
	return k, k.tempName() == name
}
