package leader

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// letterTimeout is how long a batch of dead letters waits for the replicas.
	letterTimeout = 10 * time.Second
	// produceVersion is the first version of Produce that names topics by id.
	produceVersion = 13
)

// unfitTopicError says that a dead-letter topic takes no letters until somebody changes a setting.
type unfitTopicError struct{ error }

func unfit(format string, args ...any) error { return unfitTopicError{fmt.Errorf(format, args...)} }

// letterSender writes to dead-letter topics, whichever brokers lead them.
type letterSender struct {
	coordinator.Options
	peers *coordinator.Sender[letterBatch, error]
}

func newLetterSender(opts coordinator.Options) letterSender {
	return letterSender{opts, coordinator.NewSender(opts, letterTimeout+coordinator.TransitTime, produceLetters)}
}

// letterBatch is dead letters on their way to another broker.
type letterBatch struct {
	to    metadata.PartitionID
	batch record.Batch
}

func (l letterBatch) Size() int      { return len(l.batch) }
func (letterBatch) BatchKey() string { return "" }

// destination is the partition of a dead-letter topic that takes the letters of one partition.
type destination struct {
	id metadata.PartitionID
	// maxBytes is the greatest size of a batch.
	maxBytes int
}

// destination checks a dead-letter topic, and creates it if that is needed and allowed.
func (s *letterSender) destination(ctx context.Context, topic string, source int32) (destination, error) {
	image := s.Replicas.Image()
	dynamic := image.Dynamic(s.Config.ID)
	policy, t := s.Config.DeadLetters(dynamic), image.TopicNamed(topic)
	switch {
	case topic == "":
		return destination{}, unfit("the group no longer has a dead-letter topic")
	case !strings.HasPrefix(topic, policy.TopicPrefix):
		return destination{}, unfit("the dead-letter topic's name %q must start with %q: see errors.deadletterqueue.topic.name.prefix",
			topic, policy.TopicPrefix)
	case t == nil && !policy.CreateTopics:
		return destination{}, unfit("the dead-letter topic %q does not exist: create it with %s=true", topic, config.DeadLetterEnable)
	case t == nil:
		return destination{}, s.create(ctx, topic)
	}
	settings := s.Config.Topic(dynamic, t.Overrides)
	if !settings.DeadLetters {
		return destination{}, unfit("the topic %q takes no dead letters: set %s=true on it", topic, config.DeadLetterEnable)
	}
	return destination{metadata.PartitionID{Topic: t.ID, Index: source % t.Len()}, settings.MaxMessageBytes}, nil
}

// create asks for a dead-letter topic. It returns an error even if it succeeds, so that the caller looks for the topic again.
func (s *letterSender) create(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, letterTimeout)
	defer cancel()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version = req.MaxVersion()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: config.DeadLetterEnable, Value: new("true")}, {Name: "message.timestamp.type", Value: new("CreateTime")},
		},
	}}
	resp, err := s.Cluster.Forward(ctx, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.InvalidTopicException):
		return unfit("the dead-letter topic cannot have the name %q: %w", topic, err)
	case err != nil:
		return fmt.Errorf("the dead-letter topic %q cannot be created: %w", topic, err)
	}
	return fmt.Errorf("the dead-letter topic %q has only just been created", topic)
}

// send returns nil once a batch is committed. After an error it may be in the topic all the same.
func (s *letterSender) send(ctx context.Context, to destination, batch record.Batch) error {
	image := s.Replicas.Image()
	var err error
	switch state := image.Partition(to.id); {
	case state == nil || !image.Broker(state.Leader).IsActive():
		err = kerr.LeaderNotAvailable
	case state.Leader == s.Config.ID:
		err = s.append(ctx, to.id, batch)
	default:
		err = s.produce(ctx, image.Broker(state.Leader), letterBatch{to.id, batch})
	}
	for _, refusal := range []error{kerr.InvalidRecord, kerr.MessageTooLarge, kerr.RecordListTooLarge} {
		if errors.Is(err, refusal) {
			return unfit("the dead-letter topic %q refuses them; check its max.message.bytes and cleanup.policy: %w",
				image.TopicName(to.id.Topic), err)
		}
	}
	return err
}

func (s *letterSender) append(ctx context.Context, id metadata.PartitionID, batch record.Batch) error {
	p, err := s.Replicas.Partition(id)
	if err != nil {
		return err
	}
	appended, err := p.Append(replica.Write{Records: batch, AllReplicas: true})
	if err != nil || appended.Settled() {
		return err
	}
	return appended.Wait(ctx, time.Now().Add(letterTimeout))
}

func (s *letterSender) produce(ctx context.Context, to *metadata.Broker, letters letterBatch) error {
	refusal, answered := s.peers.Send(ctx, to, letters)
	if !answered {
		return fmt.Errorf("broker %d does not answer", to.ID)
	}
	return refusal
}

// produceLetters sends each batch in a request of its own, because a request takes only one batch for each partition.
func produceLetters(ctx context.Context, client *protocol.Client, batches []letterBatch) ([]error, error) {
	refusals := make([]error, len(batches))
	for i, l := range batches {
		resp, err := client.Do(ctx, &kmsg.ProduceRequest{
			Version: produceVersion, Acks: -1, TimeoutMillis: int32(letterTimeout.Milliseconds()),
			Topics: []kmsg.ProduceRequestTopic{{
				TopicID: l.to.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: l.to.Index, Records: l.batch}},
			}},
		})
		if err != nil {
			return nil, err
		}
		for failure := range protocol.Errors(resp) {
			refusals[i] = kerr.ErrorForCode(failure.Code)
		}
	}
	return refusals, nil
}
