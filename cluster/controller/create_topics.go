package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxNewPartitions bounds what one request creates, and with that the size of its log entry.
	maxNewPartitions = 100_000
	// maxPartitions bounds the cluster's partitions, because every node holds the whole image in memory.
	maxPartitions = 1_000_000
)

// partitionBudget is how many partitions a request may still create.
type partitionBudget int32

func (q *partitionBudget) take(image *metadata.Image, count int32) error {
	switch {
	case count > int32(*q):
		return errcode.New(kerr.PolicyViolation,
			"One request can create at most %d partitions: ask for fewer at a time.", maxNewPartitions)
	case image.PartitionCount()+int(count) > maxPartitions:
		return errcode.New(kerr.PolicyViolation, "A cluster holds at most %d partitions: delete some topics first.", maxPartitions)
	}
	*q -= partitionBudget(count)
	return nil
}

var errRepeatedName = errcode.New(kerr.InvalidRequest, "The request names this topic more than once.")

func (d *decision) createTopics(req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	if req.ValidateOnly {
		d = d.dryRun()
	}
	resp := kmsg.NewPtrCreateTopicsResponse()
	left, quota := partitionBudget(maxNewPartitions), d.mutationQuota(req.Version >= strictCreateTopics)
	topics, repeated := distinct(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	for _, want := range topics {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.Configs = want.Topic, []kmsg.CreateTopicsResponseTopicConfig{}
		err := errRepeatedName
		if !repeated[want.Topic] {
			err = d.createTopic(want, &left, quota)
		}
		result.ErrorCode, result.ErrorMessage = errcode.Of(err), errcode.Message(err)
		if err == nil {
			d.describeCreated(&result)
		}
		resp.Topics = append(resp.Topics, result)
	}
	resp.ThrottleMillis = quota.throttleMillis()
	return resp
}

func (d *decision) createTopic(want kmsg.CreateTopicsRequestTopic, left *partitionBudget, quota *mutationQuota) error {
	if err := d.checkNameFree(want.Topic); err != nil {
		return err
	}
	overrides := config.Overrides{}
	for _, setting := range want.Configs {
		if setting.Value == nil {
			return errcode.New(kerr.InvalidConfig, "The setting %q has a null value: give one, or leave the setting out.", setting.Name)
		}
		overrides[setting.Name] = *setting.Value
	}
	if err := d.cfg.ValidateTopic(overrides); err != nil {
		return errcode.New(kerr.InvalidConfig, "%v", err)
	}
	if err := d.checkTier(want.Topic, nil, overrides); err != nil {
		return err
	}
	placed, err := d.placeTopic(want, left)
	if err != nil {
		return err
	}
	if err := d.checkMemory(want.Topic, placed); err != nil {
		return err
	}
	if err := quota.take(len(placed)); err != nil {
		return err
	}
	id := metadata.NewUUID()
	d.emit(&metadata.TopicSet{ID: id, Name: want.Topic, Overrides: overrides})
	d.addPartitionsAs(id, placed, d.placementOf(want))
	d.followTierSetting(nil, d.Topic(id))
	d.info("topic %s created with %d partitions of %d replicas", want.Topic, len(placed), len(placed[0]))
	return nil
}

func (d *decision) checkNameFree(name string) error {
	if err := metadata.CheckTopicName(name); err != nil {
		return err
	}
	switch other := d.TopicLike(name); {
	case name == metadata.QuorumTopic:
		return errcode.New(kerr.InvalidRequest, "The name %s is reserved.", name)
	case other == nil:
		return nil
	case other.Name == name:
		return errcode.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	default:
		return errcode.New(kerr.InvalidTopicException,
			"The name %s collides with the topic %s, as '.' and '_' count as one character: choose another.", name, other.Name)
	}
}

func (d *decision) placeTopic(want kmsg.CreateTopicsRequestTopic, left *partitionBudget) (assignment, error) {
	count, factor := want.NumPartitions, want.ReplicationFactor
	if len(want.ReplicaAssignment) > 0 {
		if count != -1 || factor != -1 {
			return nil, errcode.New(kerr.InvalidRequest, "With an assignment, the partition count and the replication factor must be -1.")
		}
		return d.checkAssignment(want.ReplicaAssignment, left)
	}
	if factor == -1 {
		factor = d.cfg.DefaultReplicationFactor
	}
	if count == -1 {
		count = d.cfg.NumPartitions
	}
	switch {
	case factor < 1:
		return nil, errcode.New(kerr.InvalidReplicationFactor,
			"The replication factor is %d: use 1 or more, or -1 for the default.", factor)
	case count < 1:
		return nil, errcode.New(kerr.InvalidPartitions, "The partition count is %d: use 1 or more, or -1 for the default.", count)
	}
	if err := left.take(&d.Image, count); err != nil {
		return nil, err
	}
	return place(&d.Image, nil, count, int(factor))
}

func (d *decision) checkAssignment(given []kmsg.CreateTopicsRequestTopicReplicaAssignment, left *partitionBudget) (assignment, error) {
	if err := left.take(&d.Image, int32(len(given))); err != nil {
		return nil, err
	}
	placed := make(assignment, len(given))
	for _, a := range given {
		if a.Partition < 0 || int(a.Partition) >= len(placed) || placed[a.Partition] != nil {
			return nil, errcode.New(kerr.InvalidReplicaAssignment,
				"The assignment must name each of the partitions 0 to %d once.", len(placed)-1)
		}
		var err error
		placed[a.Partition], err = d.checkNewReplicas(a.Replicas, len(given[0].Replicas))
		if err != nil {
			return nil, err
		}
	}
	return placed, nil
}

// addPartitions appends partitions to a topic. Each has an active replica.
func (d *decision) addPartitions(topic metadata.UUID, placed assignment) {
	d.addPartitionsAs(topic, placed, metadata.UnknownPlacement)
}

func (d *decision) addPartitionsAs(topic metadata.UUID, placed assignment, placement metadata.Placement) {
	first := d.Topic(topic).Len()
	for i, replicas := range placed {
		isr := filter(replicas, d.active)
		c := d.edit(&metadata.Partition{
			ID:       metadata.PartitionID{Topic: topic, Index: first + int32(i)},
			Replicas: replicas, ISR: isr, Leader: isr[0], Placement: placement,
		})
		d.avoidBadDisks(c)
		d.emit(new(c.Partition))
	}
}

func (d *decision) describeCreated(result *kmsg.CreateTopicsResponseTopic) {
	t := d.TopicNamed(result.Topic)
	result.TopicID, result.NumPartitions, result.ReplicationFactor = t.ID, t.Len(), int16(len(t.Partition(0).Replicas))
	for _, e := range d.cfg.DescribeTopic(d.Dynamic(d.cfg.ID), t.Overrides) {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, Source: int8(e.Source), IsSensitive: e.Sensitive,
		})
	}
}

func (d *decision) createPartitions(req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	if req.ValidateOnly {
		d = d.dryRun()
	}
	resp := kmsg.NewPtrCreatePartitionsResponse()
	left, quota := partitionBudget(maxNewPartitions), d.mutationQuota(req.Version >= strictCreatePartitions)
	topics, repeated := distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	for _, want := range topics {
		err := errRepeatedName
		if !repeated[want.Topic] {
			err = d.growTopic(want, &left, quota)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: want.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	resp.ThrottleMillis = quota.throttleMillis()
	return resp
}

func (d *decision) growTopic(want kmsg.CreatePartitionsRequestTopic, left *partitionBudget, quota *mutationQuota) (err error) {
	t := d.TopicNamed(want.Topic)
	if t == nil {
		return kerr.UnknownTopicOrPartition
	}
	if metadata.IsInternal(t.Name) {
		return errcode.New(kerr.InvalidTopicException,
			"%s cannot grow: its keys would move to other partitions, and their state be lost.", t.Name)
	}
	if want.Count <= t.Len() {
		return errcode.New(kerr.InvalidPartitions, "Topic %s already has %d partitions, and the count can only be raised.", t.Name, t.Len())
	}
	count, factor := want.Count-t.Len(), len(targetOf(t.Partition(0)))
	if want.Assignment != nil && len(want.Assignment) != int(count) {
		return errcode.New(kerr.InvalidReplicaAssignment,
			"%d partitions would be added, but the assignment has %d.", count, len(want.Assignment))
	}
	if err := left.take(&d.Image, count); err != nil {
		return err
	}
	placed := make(assignment, len(want.Assignment))
	for i, a := range want.Assignment {
		placed[i], err = d.checkNewReplicas(a.Replicas, factor)
		if err != nil {
			return err
		}
	}
	if want.Assignment == nil {
		placed, err = place(&d.Image, t, count, factor)
		if err != nil {
			return err
		}
	}
	if err := d.checkMemory(t.Name, placed); err != nil {
		return err
	}
	if err := quota.take(len(placed)); err != nil {
		return err
	}
	d.addPartitions(t.ID, placed)
	d.info("topic %s now has %d partitions", t.Name, want.Count)
	return nil
}
