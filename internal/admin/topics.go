package admin

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// ChangeTimeout bounds a change. The slowest one creates a topic with many thousand partitions.
const ChangeTimeout = 30 * time.Second

// NewTopic is a topic to be created. What is left out takes the cluster's default.
type NewTopic struct {
	Name       string            `json:"name"`
	Partitions *int32            `json:"partitions,omitempty"`
	Factor     *int32            `json:"replication_factor,omitempty"`
	Configs    map[string]string `json:"configs,omitempty"`
}

// PartitionCount is how many partitions a topic is to have in all.
type PartitionCount struct {
	Partitions int32 `json:"partitions"`
}

// CreateTopic creates a topic.
func CreateTopic(ctx context.Context, c Cluster, want NewTopic) error {
	spec := TopicSpec{Name: want.Name, Partitions: -1, ReplicationFactor: -1, Configs: want.Configs}
	switch {
	case want.Name == "":
		return apierr.Errorf(apierr.ErrInvalid, "the topic has no name: give it one, such as orders")
	case metadata.IsInternal(want.Name):
		return apierr.Errorf(apierr.ErrInvalid, "the name %s is reserved for a coordinator's topic: choose another", want.Name)
	case want.Factor != nil && *want.Factor != int32(int16(*want.Factor)):
		return apierr.Errorf(apierr.ErrInvalid, "the replication factor must be from 1 to %d, not %d", math.MaxInt16, *want.Factor)
	case want.Factor != nil:
		spec.ReplicationFactor = int16(*want.Factor)
	}
	if want.Partitions != nil {
		spec.Partitions = *want.Partitions
	}
	if err := metadata.CheckTopicName(want.Name); err != nil {
		return classify(Refused(errcode.Of(err), errcode.Message(err)))
	}
	return change(ctx, c, CreateTopicsRequest(spec))
}

// AddPartitions raises the number of a topic's partitions.
func AddPartitions(ctx context.Context, c Cluster, name string, want PartitionCount) error {
	t, err := c.Topic(ctx, name)
	switch {
	case err != nil:
		return err
	case metadata.IsInternal(name):
		return apierr.Errorf(apierr.ErrConflict,
			"%s holds a coordinator's state, which would be lost if its keys moved to other partitions: leave it as it is", name)
	case int(want.Partitions) <= len(t.Partitions):
		return apierr.Errorf(apierr.ErrInvalid,
			"the number of partitions can only be raised, and %s has %d already: ask for more than %[2]d in all", name, len(t.Partitions))
	}
	return change(ctx, c, CreatePartitionsRequest(kmsg.CreatePartitionsRequestTopic{Topic: name, Count: want.Partitions}))
}

// DeleteTopic deletes a topic, unless it is an internal one.
func DeleteTopic(ctx context.Context, c Cluster, name string) error {
	if _, err := c.Topic(ctx, name); err != nil {
		return err
	}
	if metadata.IsInternal(name) {
		return apierr.Errorf(apierr.ErrConflict, "%s holds a coordinator's state, which would be lost with it: leave it in place", name)
	}
	return change(ctx, c, DeleteTopicsRequest(name))
}

// ConfigureTopic changes a topic's settings, all or none.
func ConfigureTopic(ctx context.Context, c Cluster, name string, want ConfigChange) error {
	if _, err := c.Topic(ctx, name); err != nil {
		return err
	}
	if len(want.Set)+len(want.Delete) == 0 {
		return apierr.Errorf(apierr.ErrInvalid, `the body changes nothing: send one such as {"set":{"retention.ms":"60000"}}`)
	}
	return change(ctx, c, want.Request(kmsg.ConfigResourceTypeTopic, name))
}

func change(ctx context.Context, c Cluster, req kmsg.Request) error {
	return classify(Apply(ctx, c, ids.NoNode, req))
}
