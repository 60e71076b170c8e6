package reset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
	"github.com/kserve-broker/kserve/protocol/record"
)

// recordsTimeout bounds how long a start waits for partitions that cannot be written, as when their other replicas are
// gone. Such partitions must not keep a cluster from starting again.
const recordsTimeout = 30 * time.Second

// ErrRecordsPending means that the whole state is in place except for some records, which [Applier.WriteRecords] can
// write later.
var ErrRecordsPending = errors.New("some of the seed's records could not be written yet")

// partitionLoad is the state's records for one partition, and the progress of writing them.
type partitionLoad struct {
	partition admin.Partition
	batches   []record.Batch
	// started says that the partition was found empty, or with only the first of the batches. Whatever it holds from
	// then on is assumed to have been written by this load.
	started bool
	// end is the log end offset that the broker last reported, moved past the batches that were sent since.
	end record.Offset
	// done is closed once this process has nothing more to write to the partition, whoever comes to lead it.
	done chan struct{}
}

func (load *partitionLoad) finish() {
	if !isClosed(load.done) {
		load.batches = nil
		close(load.done)
	}
}

// WriteRecords writes the records that are left after Apply has failed with [ErrRecordsPending]. It has no time limit.
func (a *Applier) WriteRecords(ctx context.Context) error {
	return a.retry(ctx, func() error { return a.tryWriteRecords(ctx) })
}

// tryWriteRecords writes to the partitions that this process leads: all records if a partition has never had any, and
// the remaining ones if it has only the first batches.
func (a *Applier) tryWriteRecords(ctx context.Context) error {
	image, led, followed := a.Cluster.Metadata(), map[ids.Node][]*partitionLoad{}, map[ids.Node][]*partitionLoad{}
	var waiting error
	for _, load := range a.loads {
		switch partition := image.Partition(metadata.PartitionID{Topic: load.partition.TopicID, Index: load.partition.Partition}); {
		case isClosed(load.done):
		case partition == nil || !slices.ContainsFunc(a.Brokers, partition.HasReplica):
			load.finish()
		case partition.Leader == ids.NoNode:
			waiting = retriableError{fmt.Errorf("%s has no leader", load.partition)}
		case slices.Contains(a.Brokers, partition.Leader):
			led[partition.Leader] = append(led[partition.Leader], load)
		default:
			for _, replica := range partition.Replicas {
				followed[replica] = append(followed[replica], load)
			}
		}
	}
	for _, broker := range a.Brokers {
		waiting = errors.Join(waiting, a.writeAsLeader(ctx, broker, led[broker]), a.awaitLeaders(ctx, broker, followed[broker]))
	}
	return waiting
}

// addLoads makes the loads for the topics that exist and have not been seen before, and gives them to the barrier.
func (a *Applier) addLoads(topics []state.Topic) {
	image, codecs := a.Cluster.Metadata(), record.NewCodecs()
	for _, t := range topics {
		existing, held := image.TopicNamed(t.Name), a.Barrier.topics[t.Name]
		if existing == nil || isClosed(held.found) {
			continue
		}
		for _, load := range a.loadsOf(t, existing, image, codecs) {
			held.loads[load.partition.Partition] = load
			a.loads = append(a.loads, load)
		}
		close(held.found)
	}
}

func (a *Applier) loadsOf(t state.Topic, existing *metadata.Topic, image *metadata.Image, codecs *record.Codecs) (loads []*partitionLoad) {
	if len(t.Records) == 0 {
		return nil
	}
	t.Partitions = int(existing.Len()) // Keys must go to the partitions that a producer would choose.
	cfg, now := a.Config.Topic(image.Dynamic(a.Brokers[0]), existing.Overrides), time.Now()
	batches, err := t.Batches(codecs, cfg, now)
	if err := cmp.Or(err, t.CheckAges(cfg, now)); err != nil {
		a.Logger.Warn("a topic that existed cannot take the seed's records", "cause", err)
		return nil
	}
	for i := range batches {
		if len(batches[i]) > 0 {
			partition := admin.Partition{TopicPartition: admin.TopicPartition{Topic: t.Name, Partition: int32(i)}, TopicID: existing.ID}
			loads = append(loads, &partitionLoad{partition: partition, batches: batches[i], done: make(chan struct{})})
		}
	}
	return loads
}

// writeAsLeader writes to the partitions that one broker leads. Each request has one batch for each partition. The log
// end offset says which batch is next, so no batch is written twice after a request whose outcome is unknown.
func (a *Applier) writeAsLeader(ctx context.Context, broker ids.Node, loads []*partitionLoad) error {
	if len(loads) == 0 {
		return nil
	}
	// An error of one partition must not keep clients from the others, so it is returned only at the end.
	loads, failure := a.findLogEnds(ctx, broker, admin.LeaderLog, loads)
	var ready []*partitionLoad
	for _, load := range loads {
		err := a.skipMarkers(ctx, broker, load)
		if err == nil && !load.started {
			load.started, err = a.lacksRecords(ctx, broker, load)
		}
		switch {
		case err != nil:
			failure = err
		case load.started:
			ready = append(ready, load)
		default:
			load.finish()
		}
	}
	for {
		var writes []admin.Write
		for _, load := range ready {
			next := load.batchAt(load.end)
			if next < 0 {
				load.finish()
				continue
			}
			sent := slices.Clone(load.batches[next]) // The leader changes the batch in place.
			sent.SetBaseOffset(0)
			load.end = load.batches[next].NextOffset()
			writes = append(writes, admin.Write{Partition: load.partition, Batch: sent})
		}
		if len(writes) == 0 {
			return failure
		}
		if err := a.send(ctx, call{broker, admin.ProduceRequest(-1, writes...)}); err != nil {
			return err
		}
	}
}

// findLogEnds sets the end of each load. It asks as a replica does, so the ends include records that are not committed
// yet. It returns the loads for which the broker has answered, and an error if there are others.
func (a *Applier) findLogEnds(ctx context.Context, broker ids.Node, view admin.View, loads []*partitionLoad) ([]*partitionLoad, error) {
	partitions := make([]admin.Partition, len(loads))
	for i, load := range loads {
		partitions[i] = load.partition
	}
	listed, err := admin.ListOffsets(ctx, a.Cluster, broker, partitions, admin.OffsetQuery{Timestamp: admin.Latest, View: view})
	var known []*partitionLoad
	for _, load := range loads {
		answer, answered := listed[load.partition.TopicPartition]
		if answered && answer.Err == nil {
			load.end = record.Offset(answer.Offset)
			known = append(known, load)
		}
		err = cmp.Or(err, answer.Err)
	}
	return known, classify(kmsg.ListOffsets, err)
}
