package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/apierr"
)

// MoveLeader makes an in-sync replica the leader of a partition, and its preferred one. It returns
// once the brokers that can reach a quorum know.
func (f *Fleet) MoveLeader(ctx context.Context, topic string, partition int32, to ids.Node) error {
	topic = strings.TrimSpace(topic)
	return f.exclusively(ctx, func() error {
		if err := f.checkStarted(); err != nil {
			return err
		}
		replicas, err := replicasLedBy(f.Metadata(), topic, partition, to)
		if err != nil {
			return err
		}
		if n, err := f.findNode(to); err == nil && !f.reachesQuorum(n) {
			_, absent := f.running(n)
			return apierr.Errorf(apierr.ErrConflict, "broker %d cannot lead: %v",
				to, cmp.Or(absent, errors.New("faults may part it from the active controller")))
		}
		if err := f.reorder(ctx, topic, partition, replicas); err != nil {
			return err
		}
		if err := f.electPreferred(ctx, topic, partition); err != nil {
			return err
		}
		return f.awaitServing(ctx, nil)
	})
}

// replicasLedBy returns a partition's replicas with the given one first, or why that one cannot lead.
func replicasLedBy(image *metadata.Image, topic string, partition int32, to ids.Node) ([]ids.Node, error) {
	t := image.TopicNamed(topic)
	if t == nil {
		return nil, apierr.Errorf(apierr.ErrNotFound, "there is no topic %.249q", topic)
	}
	if partition < 0 || partition >= t.Len() {
		return nil, apierr.Errorf(apierr.ErrNotFound, "topic %q has no partition %d: its partitions are 0 to %d",
			topic, partition, t.Len()-1)
	}
	switch p, name := t.Partition(partition), t.Describe(partition); {
	case !p.HasReplica(to):
		return nil, apierr.Errorf(apierr.ErrInvalid, "broker %d has no replica of %s: choose one of %v", to, name, p.Replicas)
	case !p.InISR(to):
		return nil, apierr.Errorf(apierr.ErrConflict, "broker %d is not in sync for %s, whose ISR is %v: wait until it has caught up",
			to, name, p.ISR)
	case p.Moving():
		return nil, apierr.Errorf(apierr.ErrConflict, "%s is being reassigned: wait for that to end, or cancel it", name)
	default:
		at := slices.Index(p.Replicas, to)
		return slices.Concat([]ids.Node{to}, p.Replicas[:at], p.Replicas[at+1:]), nil
	}
}

func (f *Fleet) reorder(ctx context.Context, topic string, partition int32, replicas []ids.Node) error {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic:      topic,
		Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: metadata.Int32s(replicas)}},
	}}
	return f.askController(ctx, req)
}

func (f *Fleet) electPreferred(ctx context.Context, topic string, partition int32) error {
	req := kmsg.NewPtrElectLeadersRequest()
	req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}
	return f.askController(ctx, req)
}

// askController takes one step of a leader's move. It is no error if the wanted replica leads already.
func (f *Fleet) askController(ctx context.Context, req kmsg.Request) error {
	err := admin.Apply(ctx, f, ids.NoNode, req, kerr.ElectionNotNeeded)
	if refusal, refused := errors.AsType[admin.Refusal](err); refused {
		text := cmp.Or(refusal.Message, refusal.Code.Error())
		return apierr.Errorf(apierr.ErrConflict, "the controller did not move the leader: %s", text)
	}
	return err
}
