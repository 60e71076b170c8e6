package share

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Key names a share partition: one partition as one share group sees it.
type Key struct {
	Group     string
	Partition metadata.PartitionID
}

// String returns the key as FindCoordinator takes it. Its hash decides the key's shard.
func (k Key) String() string {
	return fmt.Sprintf("%s:%s:%d", k.Group, k.Partition.Topic, k.Partition.Index)
}

// ParseKey is the reverse of [Key.String]. It fails with INVALID_REQUEST.
func ParseKey(text string) (Key, error) {
	malformed := errcode.New(kerr.InvalidRequest, "The key of a share partition must have the form GROUP:TOPIC_ID:PARTITION.")
	parts := strings.Split(text, ":")
	topicAt := len(parts) - 2 // The group's id may have colons of its own.
	if topicAt < 1 {
		return Key{}, malformed
	}
	group := strings.Join(parts[:topicAt], ":")
	topic, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[topicAt], "="))
	if err != nil || len(topic) != len(metadata.UUID{}) || strings.TrimSpace(group) == "" {
		return Key{}, malformed
	}
	index, err := strconv.ParseInt(parts[topicAt+1], 10, 32)
	if err != nil {
		return Key{}, malformed
	}
	return Key{group, metadata.PartitionID{Topic: metadata.UUID(topic), Index: int32(index)}}, nil
}
