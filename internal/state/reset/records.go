package reset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
	"github.com/kserve-broker/kserve/protocol/record"
)

// recordsTimeout bounds a start's wait for partitions that cannot be written, as when their other replicas
// are gone. They must not keep a cluster from starting again.
const recordsTimeout = 30 * time.Second

// ErrRecordsPending means that all of the seed is in place but some records, which [Plot.Fill] can write later.
var ErrRecordsPending = errors.New("some of the seed's records could not be written yet")

// partitionLoad is a partition for which the seed has records.
type partitionLoad struct {
	topic   string
	id      metadata.PartitionID
	batches []record.Batch
	// started says that the partition was found empty or with only the first batches, so that what it holds now is taken to be ours.
	started bool
	// done is closed once this process has nothing more to write to the partition, whoever comes to lead it.
	done chan struct{}
}

// target is the partition as package admin names it.
func (load *partitionLoad) target() admin.Partition {
	return admin.Partition{TopicPartition: admin.TopicPartition{Topic: load.topic, Partition: load.id.Index}, TopicID: load.id.Topic}
}

func (load *partitionLoad) finish() {
	if !isClosed(load.done) {
		load.batches = nil
		close(load.done)
	}
}

// WriteRecords goes on with the records of a [Plot.Sow] that has failed with [ErrUnfilled], for as long as it takes.
func (a *Applier) WriteRecords(ctx context.Context) error {
	return a.retry(ctx, func() error { return a.tryWriteRecords(ctx) })
}

// tryWriteRecords writes the records of the partitions that this process leads and that have never had any,
// and the rest of them where only the first batches were written.
func (a *Applier) tryWriteRecords(ctx context.Context) error {
	image, led, followed := a.Cluster.Metadata(), map[ids.Node][]*partitionLoad{}, map[ids.Node][]*partitionLoad{}
	var waiting error
	for _, load := range a.loads {
		switch partition := image.Partition(load.id); {
		case isClosed(load.done):
		case partition == nil || !slices.ContainsFunc(a.Brokers, partition.HasReplica):
			load.finish()
		case partition.Leader == ids.NoNode:
			waiting = retriableError{errors.New(image.Topic(load.id.Topic).Describe(load.id.Index) + " has no leader")}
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

// addLoads adds the beds of those topics that exist and have not been found before, and tells the gate of them.
func (a *Applier) addLoads(topics []state.Topic) {
	image, codecs := a.Cluster.Metadata(), record.NewCodecs()
	for _, t := range topics {
		existing, held := image.TopicNamed(t.Name), a.Barrier.topics[t.Name]
		if existing == nil || isClosed(held.found) {
			continue
		}
		for _, load := range a.loadsOf(t, existing, image, codecs) {
			held.loads[load.id.Index] = load
			a.loads = append(a.loads, load)
		}
		close(held.found)
	}
}

func (a *Applier) loadsOf(t state.Topic, existing *metadata.Topic, image *metadata.Image, codecs *record.Codecs) (loads []*partitionLoad) {
	if len(t.Records) == 0 {
		return nil
	}
	t.Partitions = int(existing.Len()) // so that keys lie where a producer would put them
	cfg, now := a.Config.Topic(image.Dynamic(a.Brokers[0]), existing.Overrides), time.Now()
	batches, err := t.Batches(codecs, cfg, now)
	if err := cmp.Or(err, t.CheckAges(cfg, now)); err != nil {
		a.Logger.Warn("a topic that existed cannot take the seed's records", "cause", err)
		return nil
	}
	for i := range batches {
		if len(batches[i]) > 0 {
			id := metadata.PartitionID{Topic: existing.ID, Index: int32(i)}
			loads = append(loads, &partitionLoad{topic: t.Name, id: id, batches: batches[i], done: make(chan struct{})})
		}
	}
	return loads
}

// writeAsLeader fills the beds that one broker leads, with a batch for each in a request. The log's end
// says which batch is next, so that none is written twice after an answer that left it in doubt.
func (a *Applier) writeAsLeader(ctx context.Context, broker ids.Node, loads []*partitionLoad) error {
	if len(loads) == 0 {
		return nil
	}
	// One partition that cannot be judged must not keep clients from the others.
	loads, ends, doubt := a.logEnds(ctx, broker, admin.LeaderLog, loads)
	ready := make([]bool, len(loads))
	for i, load := range loads {
		err := a.skipMarkers(ctx, broker, load, ends[i])
		if err == nil && !load.started {
			load.started, err = a.lacksRecords(ctx, broker, load, ends[i])
		}
		switch {
		case err != nil:
			doubt = err
		case load.started:
			ready[i] = true
		default:
			load.finish()
		}
	}
	for {
		var writes []admin.Write
		for i, load := range loads {
			if !ready[i] {
				continue
			}
			next := load.batchAt(ends[i])
			if next < 0 {
				load.finish()
				continue
			}
			sent := slices.Clone(load.batches[next]) // the leader changes it in place
			sent.SetBaseOffset(0)
			ends[i] = load.batches[next].NextOffset()
			writes = append(writes, admin.Write{Partition: load.target(), Batch: sent})
		}
		if len(writes) == 0 {
			return doubt
		}
		if err := a.send(ctx, call{broker, admin.ProduceRequest(-1, writes...)}); err != nil {
			return err
		}
	}
}

// logEnds asks as a replica does, and so also learns of records that are not committed yet. It returns the
// beds for which it has got an answer with their ends, and an error if there are others.
func (a *Applier) logEnds(ctx context.Context, broker ids.Node, view admin.View, loads []*partitionLoad) ([]*partitionLoad, []record.Offset, error) {
	partitions := make([]admin.Partition, len(loads))
	for i, load := range loads {
		partitions[i] = load.target()
	}
	listed, err := admin.ListOffsets(ctx, a.Cluster, broker, partitions, admin.OffsetQuery{Timestamp: admin.Latest, View: view})
	var (
		known []*partitionLoad
		ends  []record.Offset
	)
	for _, load := range loads {
		answer, answered := listed[load.target().TopicPartition]
		if answered && answer.Err == nil {
			known, ends = append(known, load), append(ends, record.Offset(answer.Offset))
		}
		err = cmp.Or(err, answer.Err)
	}
	return known, ends, classify(kmsg.ListOffsets, err)
}
