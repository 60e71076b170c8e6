package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Layout is one answer to a Metadata request.
type Layout struct {
	ClusterID string
	// Brokers lists the live brokers by id, and Topics the topics by name.
	Brokers []Broker
	Topics  []Topic
}

// Broker is a live broker.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
}

// Topic is a topic with its partitions, in the order of their numbers.
type Topic struct {
	Name       string
	ID         metadata.UUID
	Internal   bool
	Partitions []Partition
}

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (id TopicPartition) String() string { return fmt.Sprintf("%s-%d", id.Topic, id.Partition) }

// Compare orders partitions by topic and number.
func (id TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Partition, other.Partition))
}

// Partition is a partition and the brokers that have it. An operation that is told which broker to ask
// reads only its name and TopicID.
type Partition struct {
	TopicPartition
	TopicID metadata.UUID
	// Leader is negative if there is none.
	Leader        int32
	LeaderEpoch   record.Epoch
	Replicas, ISR []int32
}

// Offline reports whether the partition has no leader.
func (p Partition) Offline() bool { return p.Leader < 0 }

// UnderReplicated reports whether some replica is not in sync.
func (p Partition) UnderReplicated() bool { return len(p.ISR) < len(p.Replicas) }

// Partitions lists the partitions of all topics.
func (l Layout) Partitions() (all []Partition) {
	for _, t := range l.Topics {
		all = append(all, t.Partitions...)
	}
	return all
}

// IsLive reports whether a broker is among the live ones.
func (l Layout) IsLive(id int32) bool {
	return slices.ContainsFunc(l.Brokers, func(b Broker) bool { return b.ID == id })
}

// Only returns the layout without the topics that are not named.
func (l Layout) Only(names []string) Layout {
	names = slices.Sorted(slices.Values(names))
	l.Topics = slices.DeleteFunc(slices.Clone(l.Topics), func(t Topic) bool {
		_, named := slices.BinarySearch(names, t.Name)
		return !named
	})
	return l
}

// UnknownTopicError says that a topic does not exist. Its class is [apierr.ErrNotFound].
type UnknownTopicError struct{ Name string }

func (e UnknownTopicError) Unwrap() error { return apierr.ErrNotFound }

func (e UnknownTopicError) Error() string {
	return fmt.Sprintf("there is no topic %.250q: check the name in the list of topics", e.Name)
}
