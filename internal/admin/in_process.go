package admin

import (
	"context"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Nodes is a cluster as the nodes in this process reach it.
type Nodes interface {
	Transport
	// Metadata returns an image that holds the outcome of every request answered so far.
	Metadata() *metadata.Image
}

// InProcess is a [Cluster] that needs no client connection. Its requests end in protocol.Mux.Ask, which
// decides whom they come from: the node itself, with every right.
type InProcess struct{ Nodes }

// Topic reads a topic's layout from the metadata image.
func (c InProcess) Topic(_ context.Context, name string) (Topic, error) {
	t, err := FindTopic(c.Metadata(), name)
	if err != nil {
		return Topic{}, err
	}
	layout := Topic{Name: t.Name, ID: t.ID, Internal: metadata.IsInternal(t.Name)}
	for p := range t.Partitions() {
		layout.Partitions = append(layout.Partitions, Partition{
			TopicPartition: TopicPartition{t.Name, p.ID.Index}, TopicID: t.ID,
			Leader: int32(p.Leader), LeaderEpoch: p.LeaderEpoch, Replicas: metadata.Int32s(p.Replicas), ISR: metadata.Int32s(p.ISR),
		})
	}
	return layout, nil
}

// FindTopic returns a topic of an image, or an [UnknownTopicError].
func FindTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if t := image.TopicNamed(name); t != nil {
		return t, nil
	}
	return nil, UnknownTopicError{name}
}
