package coordinator

import (
	"context"
	"math"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// creationWait bounds how long a request waits for the controller to create the topic.
const creationWait = 5 * time.Second

// Topic is a coordinator's topic, which is created when it is first needed.
type Topic struct {
	Name string
	config.InternalTopic
}

// Cluster is what a runtime needs of the rest of the cluster. See membership.Member.
type Cluster interface {
	Image() *metadata.Image
	Forward(context.Context, kmsg.Request) (kmsg.Response, error)
}

// ShardAmong returns the shard that a key belongs to, in a topic of that many partitions. As in Kafka, it uses Java's hash
// of the string, made positive.
func ShardAmong(key string, partitions int32) Shard {
	var hash int32
	for _, r := range key {
		for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			hash = 31*hash + int32(unit)
		}
	}
	if hash == math.MinInt32 {
		return 0
	}
	return Shard(max(hash, -hash) % partitions)
}

// Coordinator returns the broker that coordinates a key, or COORDINATOR_NOT_AVAILABLE.
func (r *Runtime[M]) Coordinator(key string) (*metadata.Broker, error) {
	image := r.Cluster.Image()
	t := image.TopicNamed(r.Topic.Name)
	if t == nil {
		return nil, kerr.CoordinatorNotAvailable
	}
	if b := image.Broker(t.Partition(int32(ShardAmong(key, t.Len()))).Leader); b.IsActive() {
		return b, nil
	}
	return nil, kerr.CoordinatorNotAvailable
}

// CreateTopic creates the topic unless it exists. It fails with COORDINATOR_NOT_AVAILABLE.
func (r *Runtime[M]) CreateTopic(ctx context.Context) error {
	if r.Cluster.Image().TopicNamed(r.Topic.Name) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, creationWait)
	defer cancel()
	select {
	case r.creating <- struct{}{}:
		defer func() { <-r.creating }()
	case <-ctx.Done():
		return kerr.CoordinatorNotAvailable
	}
	image := r.Cluster.Image()
	if image.TopicNamed(r.Topic.Name) != nil {
		return nil
	}
	resp, err := r.Cluster.Forward(ctx, r.Topic.creation(max(r.Config.ExpectedBrokers(), len(image.Brokers()))))
	if err != nil {
		return errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be created now: %v", r.Topic.Name, err)
	}
	result := resp.(*kmsg.CreateTopicsResponse).Topics[0]
	if result.ErrorCode == 0 || result.ErrorCode == kerr.TopicAlreadyExists.Code {
		return nil
	}
	err = errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be created, with the replication factor that %s gives it: %s",
		r.Topic.Name, r.Topic.FactorSetting, *result.ErrorMessage)
	if time.Since(r.warned) > time.Minute {
		r.warned = time.Now()
		r.Logger.Warn(err.Error())
	}
	return err
}

// creation returns the request that creates the topic in a cluster of the given size.
func (t Topic) creation(brokers int) *kmsg.CreateTopicsRequest {
	want := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: t.Partitions, ReplicationFactor: t.Factor}
	if t.Factor == 0 {
		want.ReplicationFactor = int16(min(brokers, config.UsualInternalFactor))
		controller.MarkFactorUnset(&want)
	}
	set := func(name, value string) {
		want.Configs = append(want.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	for name, value := range config.InternalTopicOverrides(t.Name) {
		set(name, value)
	}
	set("segment.bytes", strconv.FormatInt(t.SegmentBytes, 10))
	if t.Strict {
		minISR := t.MinISR
		if minISR == 0 {
			minISR = config.FittingMinISR(int(want.ReplicationFactor))
		}
		set(metadata.MinISRKey, strconv.Itoa(minISR))
		set("unclean.leader.election.enable", "false")
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{want}}
}
