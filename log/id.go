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

// asideSuffix marks a directory that is being made or removed. Its name comes from the topic id,
// since a topic's name may leave no room for a suffix.
const asideSuffix = ".aside"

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

// check keeps a directory's name from leading out of the store.
func (id ID) check() error {
	if id.Topic == "" || id.Partition < 0 || strings.ContainsAny(id.Topic, "/\\:\x00") {
		return fmt.Errorf("%q cannot name a partition's directory", id.String())
	}
	return nil
}

// parsePartitionName is the inverse of [ID.String], but for the topic id.
func parsePartitionName(name string) (id ID, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	partition, _ := strconv.ParseUint(name[dash+1:], 10, 31) // Whatever fails to parse fails the comparison below.
	id = ID{Topic: name[:max(dash, 0)], Partition: int32(partition)}
	return id, dash > 0 && id.String() == name
}

// key tells partitions apart, also across topics that had the same name.
type key struct {
	topicID   [16]byte
	partition int32
}

func (id ID) key() key { return key{id.TopicID, id.Partition} }

func (k key) asideName() string { return fmt.Sprintf("%x.%d%s", k.topicID, k.partition, asideSuffix) }

func parseAsideName(name string) (k key, ok bool) {
	topic, partition, _ := strings.Cut(strings.TrimSuffix(name, asideSuffix), ".")
	// Whatever fails to parse also fails the comparison below.
	topicID, _ := hex.DecodeString(topic)
	n, _ := strconv.ParseInt(partition, 10, 32)
	copy(k.topicID[:], topicID)
	k.partition = int32(n)
	return k, k.asideName() == name
}
