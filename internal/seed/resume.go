package seed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The replica ids with which a request comes from a consumer, and with which a follower too tells its log end.
const consumerID, debuggingID = -1, -2

// batchAt returns the index of the batch that begins at an offset, or -1.
func (b *bed) batchAt(offset record.Offset) int {
	return slices.IndexFunc(b.batches, func(batch record.Batch) bool { return batch.BaseOffset() == offset })
}

// unfinished reports whether a broker's replica, whose log has that end, is empty or ends with one of
// the seed's batches that is not the last.
func (p *Plot) unfinished(ctx context.Context, broker config.NodeID, b *bed, end record.Offset) (bool, error) {
	next := b.batchAt(end)
	if next <= 0 {
		return next == 0, nil
	}
	want := b.batches[next-1]
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = b.id.Index, int64(want.BaseOffset()), 1 // which gives one batch
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID = 12, consumerID
	req.Topics = []kmsg.FetchRequestTopic{{Topic: b.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	resp, err := p.Cluster.Ask(ctx, broker, req)
	if err != nil {
		return false, pending{err}
	}
	for _, t := range resp.(*kmsg.FetchResponse).Topics {
		answer := t.Partitions[0]
		if answer.ErrorCode == kerr.OffsetOutOfRange.Code || answer.LogStartOffset > 0 {
			return false, nil // records have been deleted, so the partition has been in use
		}
		stored, _, err := record.Split(answer.RecordBatches)
		if err == nil {
			return sameRecords(stored, want)
		}
	}
	return false, pending{fmt.Errorf("the records of %s-%d are not committed yet", b.topic, b.id.Index)}
}

// sameRecords reports whether a stored batch is the seed's. Its times and its codec may differ.
func sameRecords(stored, seeded record.Batch) (bool, error) {
	if stored.BaseOffset() != seeded.BaseOffset() || stored.Count() != seeded.Count() || stored.ProducerID() != seeded.ProducerID() {
		return false, nil
	}
	codecs := record.NewCodecs()
	got, err := contents(codecs, stored)
	if err != nil {
		return false, err
	}
	want, err := contents(codecs, seeded)
	return bytes.Equal(got, want), err
}

// contents returns a digest of the keys, values and headers in a batch.
func contents(codecs *record.Codecs, b record.Batch) ([]byte, error) {
	digest := sha256.New()
	err := codecs.Each(b, func(r record.Record) bool {
		fmt.Fprintf(digest, "%q %q %q\n", r.Key, r.Value, r.Headers)
		return true
	})
	return digest.Sum(nil), err
}

// awaitLeaders is pending while a leader in another process has yet to fill a bed that this broker
// follows. If that process dies first, this one may become the leader, and must then write the rest.
func (p *Plot) awaitLeaders(ctx context.Context, broker config.NodeID, beds []*bed) error {
	if len(beds) == 0 {
		return nil
	}
	ends, err := p.logEnds(ctx, broker, debuggingID, beds)
	if err != nil {
		return err
	}
	for i, b := range beds {
		unfinished, err := p.unfinished(ctx, broker, b, ends[i])
		if err != nil {
			return err
		}
		if unfinished {
			return pending{fmt.Errorf("the leader of %s-%d has yet to write its records", b.topic, b.id.Index)}
		}
		b.finish()
	}
	return nil
}
