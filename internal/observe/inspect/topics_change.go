package inspect

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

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

// ConfigList is a topic's settings, in the order of their names.
type ConfigList struct {
	Configs []Config `json:"configs"`
}

// Config is one setting of a topic.
type Config struct {
	Name          string `json:"name"`
	Value         string `json:"value"`
	Overridden    bool   `json:"overridden"`
	Documentation string `json:"documentation"`
}

// ConfigChange gives some of a topic's settings a value, and returns others to their default.
type ConfigChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Delete []string          `json:"delete,omitempty"`
}

// CreateTopic creates a topic, and describes it.
func (c *Cluster) CreateTopic(ctx context.Context, want NewTopic) (Topic, error) {
	t := kmsg.CreateTopicsRequestTopic{Topic: want.Name, NumPartitions: -1, ReplicationFactor: -1}
	switch {
	case want.Name == "":
		return Topic{}, apierr.Errorf(apierr.ErrInvalid, "the topic has no name: give it one, such as orders")
	case metadata.IsInternal(want.Name):
		return Topic{}, apierr.Errorf(apierr.ErrInvalid, "the name %s is reserved for a coordinator's topic: choose another", want.Name)
	case want.Factor != nil && *want.Factor != int32(int16(*want.Factor)):
		return Topic{}, apierr.Errorf(apierr.ErrInvalid, "the replication factor must be from 1 to %d, not %d", math.MaxInt16, *want.Factor)
	case want.Factor != nil:
		t.ReplicationFactor = int16(*want.Factor)
	}
	if want.Partitions != nil {
		t.NumPartitions = *want.Partitions
	}
	if err := metadata.CheckTopicName(want.Name); err != nil {
		return Topic{}, verdict(errcode.Of(err), errcode.Message(err))
	}
	for _, name := range slices.Sorted(maps.Keys(want.Configs)) {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(want.Configs[name])})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, t)
	resp, err := askController[*kmsg.CreateTopicsResponse](ctx, c, req)
	if err == nil {
		err = verdict(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	}
	if err != nil {
		return Topic{}, err
	}
	return c.Topic(ctx, want.Name)
}

// AddPartitions raises the number of a topic's partitions, and describes the topic.
func (c *Cluster) AddPartitions(ctx context.Context, name string, want PartitionCount) (Topic, error) {
	t, err := findTopic(c.Metadata(), name)
	switch {
	case err != nil:
		return Topic{}, err
	case metadata.IsInternal(name):
		return Topic{}, apierr.Errorf(apierr.ErrConflict,
			"%s holds a coordinator's state, which would be lost if its keys moved to other partitions: leave it as it is", name)
	case want.Partitions <= t.Len():
		return Topic{}, apierr.Errorf(apierr.ErrInvalid,
			"the number of partitions can only be raised, and %s has %d already: ask for more than %[2]d in all", name, t.Len())
	}
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = append(req.Topics, kmsg.CreatePartitionsRequestTopic{Topic: name, Count: want.Partitions})
	resp, err := askController[*kmsg.CreatePartitionsResponse](ctx, c, req)
	if err == nil {
		err = verdict(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	}
	if err != nil {
		return Topic{}, err
	}
	return c.Topic(ctx, name)
}

// deletionQuery answers with a node's delete.topic.enable.
var deletionQuery = query[struct{}, bool]{name: "deletes-topics", anyNode: true, answer: deletesTopics}

func deletesTopics(_ context.Context, n *Node, _ struct{}) (bool, error) {
	return n.Config.DeleteTopics, nil
}

// allowsDeletion reports whether topics may be deleted. The controller's setting decides, and a local node's stands in for it
// while the controller does not answer.
func (c *Cluster) allowsDeletion(ctx context.Context) bool {
	awake := c.awake()
	if len(awake) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if status, _ := awake[0].Quorum.Status(); status.Leader != quorum.NoLeader {
		if allowed, err := deletionQuery.ask(ctx, c, status.Leader, struct{}{}); err == nil {
			return allowed
		}
	}
	return awake[0].Config.DeleteTopics
}

// DeleteTopic deletes a topic, unless it is an internal one.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	if _, err := findTopic(c.Metadata(), name); err != nil {
		return err
	} else if metadata.IsInternal(name) {
		return apierr.Errorf(apierr.ErrConflict, "%s holds a coordinator's state, which would be lost with it: leave it in place", name)
	}
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	resp, err := askController[*kmsg.DeleteTopicsResponse](ctx, c, req)
	if err != nil {
		return err
	}
	return verdict(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

// configQuery adds a broker's defaults to a topic's own settings.
var configQuery = query[config.Overrides, []Config]{name: "configs", answer: func(_ context.Context, n *Node, own config.Overrides) (list []Config, _ error) {
	for _, e := range n.Config.DescribeTopic(n.Image().Dynamic(n.Config.ID), own) {
		list = append(list, Config{e.Name, *e.Value, e.Source == kmsg.ConfigSourceDynamicTopicConfig, e.Doc})
	}
	return list, nil
}}

// Configs lists a topic's settings, with the defaults of the first broker that answers.
func (c *Cluster) Configs(ctx context.Context, topic string) (ConfigList, error) {
	image := c.Metadata()
	t, err := findTopic(image, topic)
	if err != nil {
		return ConfigList{}, err
	}
	answers := configQuery.askAll(ctx, c, everyBroker(image, t.Overrides))
	if len(answers) == 0 {
		return ConfigList{}, unavailable("no broker answers, and only brokers know a topic's defaults: start one, and try again")
	}
	return ConfigList{answers[slices.Min(slices.Collect(maps.Keys(answers)))]}, nil
}

// Configure changes a topic's settings, all or none.
func (c *Cluster) Configure(ctx context.Context, topic string, change ConfigChange) error {
	if _, err := findTopic(c.Metadata(), topic); err != nil {
		return err
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	add := func(op kmsg.IncrementalAlterConfigOp, name string, value *string) {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: value})
	}
	for _, name := range slices.Sorted(maps.Keys(change.Set)) {
		add(kmsg.IncrementalAlterConfigOpSet, name, new(change.Set[name]))
	}
	for _, name := range change.Delete {
		add(kmsg.IncrementalAlterConfigOpDelete, name, nil)
	}
	if len(resource.Configs) == 0 {
		return apierr.Errorf(apierr.ErrInvalid, `the body changes nothing: send one such as {"set":{"retention.ms":"60000"}}`)
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = append(req.Resources, resource)
	resp, err := askController[*kmsg.IncrementalAlterConfigsResponse](ctx, c, req)
	if err != nil {
		return err
	}
	return verdict(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
}
