package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

func (d *decision) alterReassignments(req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	for _, t := range req.Topics {
		results := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, want := range t.Partitions {
			var err error
			switch p := d.partitionNamed(t.Topic, want.Partition); {
			case p == nil:
				err = errNoSuchPartition
			case want.Replicas == nil:
				err = d.cancelReassignment(p)
			default:
				err = d.startReassignment(p, want.Replicas, req.AllowReplicationFactorChange)
			}
			results.Partitions = append(results.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: want.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			})
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

// startReassignment sets a partition's target replicas, replacing any earlier target. No replica leaves before the
// reassignment ends, not even one that an earlier target added, because it may be the only one in sync.
func (d *decision) startReassignment(p *metadata.Partition, brokers []int32, anyFactor bool) error {
	target, err := d.checkReplicas(brokers)
	if err != nil {
		return err
	}
	if factor := len(targetOf(p)); !anyFactor && len(target) != factor {
		return errcode.New(kerr.InvalidReplicationFactor,
			"The replication factor would change from %d to %d, which the request does not allow.", factor, len(target))
	}
	c := d.edit(p)
	c.Replicas = union(target, p.Replicas)
	c.Adding, c.Removing = union(p.Adding, without(target, p.Replicas...)), without(p.Replicas, target...)
	if c.Moving() && c.differs() {
		d.info("%s: moving to brokers %v", d.name(p), target)
	}
	d.setPlacement(c, metadata.FixedPlacement)
	d.commit(c)
	return nil
}

// cancelReassignment returns a partition to the replicas that it had before its move.
func (d *decision) cancelReassignment(p *metadata.Partition) error {
	if !p.Moving() {
		return errcode.New(kerr.NoReassignmentInProgress, "The partition is not being moved.")
	}
	c := d.edit(p)
	c.endReassignment(p.Adding)
	mayHoldMore := func(id ids.Node) bool { return p.Trusted(id) || slices.Contains(p.LastKnown, id) }
	// An acknowledged record is promised min.insync.replicas copies, and one of those may be on an added replica.
	if len(filter(c.Replicas, c.Trusted)) < d.MinISR(p) && slices.ContainsFunc(p.Adding, mayHoldMore) {
		if !d.allowsUnclean(c) {
			return errcode.New(kerr.InvalidReplicaAssignment, "Too few of the original replicas %v are in sync, so cancelling could lose "+
				"acknowledged records: wait for them to catch up, move the partition back to them, "+
				"or set unclean.leader.election.enable.", c.Replicas)
		}
		d.warn("%s: the cancelled move takes a needed in-sync replica along; acknowledged records may be lost", d.name(p))
	}
	d.info("%s: the move is cancelled", d.name(p))
	d.setPlacement(c, metadata.FixedPlacement)
	d.commit(c)
	return nil
}

// maybeCompleteReassignment completes a reassignment once the added replicas are in sync, and the target replicas
// alone meet the minimum ISR and can provide a leader.
func (d *decision) maybeCompleteReassignment(c *partitionChange) {
	target := targetOf(&c.Partition)
	awaited := awaitedOf(&c.Partition)
	if len(target) < c.Factor() {
		awaited = target // When the replication factor shrinks, every remaining replica must be in sync.
	}
	inSync := filter(target, c.InISR)
	successors := filter(inSync, d.active)
	if len(without(awaited, inSync...)) > 0 || len(inSync) < min(c.topicMinISR, len(target)) || len(successors) == 0 {
		return
	}
	c.endReassignment(c.Removing)
	if !c.InISR(c.Leader) {
		c.Leader = successors[0]
		c.election = metadata.ReassignmentElection
	}
	d.info("%s: now on brokers %v", d.name(c.before), target)
}

// targetOf returns the replicas that a partition has once any move has ended.
func targetOf(p *metadata.Partition) []ids.Node { return without(p.Replicas, p.Removing...) }

// awaitedOf returns the replicas of the target that the partition did not have before its move.
func awaitedOf(p *metadata.Partition) []ids.Node { return without(p.Adding, p.Removing...) }

func (d *decision) listReassignments(req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	list := func(topic string, indexes []int32) {
		moves := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic}
		for _, index := range indexes {
			if p := d.partitionNamed(topic, index); p != nil && p.Moving() {
				moves.Partitions = append(moves.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index, Replicas: metadata.Int32s(p.Replicas),
					AddingReplicas: metadata.Int32s(awaitedOf(p)), RemovingReplicas: metadata.Int32s(p.Removing),
				})
			}
		}
		if len(moves.Partitions) > 0 {
			resp.Topics = append(resp.Topics, moves)
		}
	}
	for _, t := range req.Topics {
		list(t.Topic, t.Partitions)
	}
	if req.Topics == nil {
		for t := range d.Topics() {
			list(t.Name, indexesOf(t, (*metadata.Partition).Moving))
		}
	}
	return resp
}
