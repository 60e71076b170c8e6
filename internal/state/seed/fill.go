package seed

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
func (b *partitionLoad) target() admin.Partition {
	return admin.Partition{TopicPartition: admin.TopicPartition{Topic: b.topic, Partition: b.id.Index}, TopicID: b.id.Topic}
}

func (b *partitionLoad) finish() {
	if !isClosed(b.done) {
		b.batches = nil
		close(b.done)
	}
}

// WriteRecords goes on with the records of a [Plot.Sow] that has failed with [ErrUnfilled], for as long as it takes.
func (p *Applier) WriteRecords(ctx context.Context) error {
	return p.retry(ctx, func() error { return p.tryWriteRecords(ctx) })
}

// tryWriteRecords writes the records of the partitions that this process leads and that have never had any,
// and the rest of them where only the first batches were written.
func (p *Applier) tryWriteRecords(ctx context.Context) error {
	image, led, followed := p.Cluster.Metadata(), map[ids.Node][]*partitionLoad{}, map[ids.Node][]*partitionLoad{}
	var waiting error
	for _, b := range p.loads {
		switch state := image.Partition(b.id); {
		case isClosed(b.done):
		case state == nil || !slices.ContainsFunc(p.Brokers, state.HasReplica):
			b.finish()
		case state.Leader == ids.NoNode:
			waiting = retriableError{errors.New(image.Topic(b.id.Topic).Describe(b.id.Index) + " has no leader")}
		case slices.Contains(p.Brokers, state.Leader):
			led[state.Leader] = append(led[state.Leader], b)
		default:
			for _, replica := range state.Replicas {
				followed[replica] = append(followed[replica], b)
			}
		}
	}
	for _, broker := range p.Brokers {
		waiting = errors.Join(waiting, p.writeAsLeader(ctx, broker, led[broker]), p.awaitLeaders(ctx, broker, followed[broker]))
	}
	return waiting
}

// addLoads adds the beds of those topics that exist and have not been found before, and tells the gate of them.
func (p *Applier) addLoads(topics []Topic) {
	image, codecs := p.Cluster.Metadata(), record.NewCodecs()
	for _, t := range topics {
		existing, gated := image.TopicNamed(t.Name), p.Gate.topics[t.Name]
		if existing == nil || isClosed(gated.found) {
			continue
		}
		for _, b := range p.loadsOf(t, existing, image, codecs) {
			gated.loads[b.id.Index] = b
			p.loads = append(p.loads, b)
		}
		close(gated.found)
	}
}

func (p *Applier) loadsOf(t Topic, existing *metadata.Topic, image *metadata.Image, codecs *record.Codecs) (beds []*partitionLoad) {
	if len(t.Records) == 0 {
		return nil
	}
	t.Partitions = int(existing.Len()) // so that keys lie where a producer would put them
	cfg, now := p.Config.Topic(image.Dynamic(p.Brokers[0]), existing.Overrides), time.Now()
	batches, err := t.Batches(codecs, cfg, now)
	if err := cmp.Or(err, t.CheckAges(cfg, now)); err != nil {
		p.Logger.Warn("a topic that existed cannot take the seed's records", "cause", err)
		return nil
	}
	for i := range batches {
		if len(batches[i]) > 0 {
			id := metadata.PartitionID{Topic: existing.ID, Index: int32(i)}
			beds = append(beds, &partitionLoad{topic: t.Name, id: id, batches: batches[i], done: make(chan struct{})})
		}
	}
	return beds
}

// writeAsLeader fills the beds that one broker leads, with a batch for each in a request. The log's end
// says which batch is next, so that none is written twice after an answer that left it in doubt.
func (p *Applier) writeAsLeader(ctx context.Context, broker ids.Node, beds []*partitionLoad) error {
	if len(beds) == 0 {
		return nil
	}
	// One partition that cannot be judged must not keep clients from the others.
	beds, ends, doubt := p.logEnds(ctx, broker, admin.LeaderLog, beds)
	ready := make([]bool, len(beds))
	for i, b := range beds {
		err := p.skipMarkers(ctx, broker, b, ends[i])
		if err == nil && !b.started {
			b.started, err = p.lacksRecords(ctx, broker, b, ends[i])
		}
		switch {
		case err != nil:
			doubt = err
		case b.started:
			ready[i] = true
		default:
			b.finish()
		}
	}
	for {
		var writes []admin.Write
		for i, b := range beds {
			if !ready[i] {
				continue
			}
			next := b.batchAt(ends[i])
			if next < 0 {
				b.finish()
				continue
			}
			sent := slices.Clone(b.batches[next]) // the leader changes it in place
			sent.SetBaseOffset(0)
			ends[i] = b.batches[next].NextOffset()
			writes = append(writes, admin.Write{Partition: b.target(), Batch: sent})
		}
		if len(writes) == 0 {
			return doubt
		}
		if err := p.send(ctx, call{broker, admin.ProduceRequest(-1, writes...)}); err != nil {
			return err
		}
	}
}

// logEnds asks as a replica does, and so also learns of records that are not committed yet. It returns the
// beds for which it has got an answer with their ends, and an error if there are others.
func (p *Applier) logEnds(ctx context.Context, broker ids.Node, view admin.View, beds []*partitionLoad) ([]*partitionLoad, []record.Offset, error) {
	partitions := make([]admin.Partition, len(beds))
	for i, b := range beds {
		partitions[i] = b.target()
	}
	listed, err := admin.ListOffsets(ctx, p.Cluster, broker, partitions, admin.OffsetQuery{Timestamp: admin.Latest, View: view})
	var (
		known []*partitionLoad
		ends  []record.Offset
	)
	for _, b := range beds {
		answer, answered := listed[b.target().TopicPartition]
		if answered && answer.Err == nil {
			known, ends = append(known, b), append(ends, record.Offset(answer.Offset))
		}
		err = cmp.Or(err, answer.Err)
	}
	return known, ends, classify(kmsg.ListOffsets, err)
}
