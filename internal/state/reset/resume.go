package reset

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxLeadingMarkers is the longest log that is searched for markers at its start. A longer one is taken to have records.
const maxLeadingMarkers = 100

// batchAt returns the index of the batch that begins at an offset, or -1.
func (load *partitionLoad) batchAt(offset record.Offset) int {
	return slices.IndexFunc(load.batches, func(batch record.Batch) bool { return batch.BaseOffset() == offset })
}

// lacksRecords reports whether a broker's replica, whose log has that end, is empty or ends with one of
// the seed's batches that is not the last.
func (a *Applier) lacksRecords(ctx context.Context, broker ids.Node, load *partitionLoad, end record.Offset) (bool, error) {
	next := load.batchAt(end)
	if next <= 0 {
		return next == 0, nil
	}
	want := load.batches[next-1]
	answer, err := a.fetchBatch(ctx, broker, load, want.BaseOffset())
	if err != nil {
		return false, err
	}
	if answer.ErrorCode == kerr.OffsetOutOfRange.Code || answer.LogStartOffset > 0 {
		return false, nil // records have been deleted, so the partition has been in use
	}
	stored, _, err := record.Split(answer.RecordBatches)
	if err != nil {
		return false, load.uncommitted()
	}
	return sameRecords(stored, want)
}

// skipMarkers moves a bed's batches behind the markers with which a replica's log begins. A transaction that has added
// the partition leaves one even if it has written nothing, and the gate cannot hold that up without those of other partitions.
func (a *Applier) skipMarkers(ctx context.Context, broker ids.Node, load *partitionLoad, end record.Offset) error {
	for first := load.batches[0].BaseOffset(); first < end && end <= maxLeadingMarkers; first++ {
		answer, err := a.fetchBatch(ctx, broker, load, first)
		if err != nil {
			return err
		}
		if answer.ErrorCode == 0 && record.Offset(answer.HighWatermark) <= first {
			return load.uncommitted()
		}
		stored, _, err := record.Split(answer.RecordBatches)
		isMarker := err == nil && stored.Control() && stored.BaseOffset() == first
		if !isMarker {
			break
		}
		for _, batch := range load.batches {
			batch.SetBaseOffset(batch.BaseOffset() + 1)
		}
	}
	return nil
}

// fetchBatch asks a broker's replica for the committed batch at an offset.
func (a *Applier) fetchBatch(ctx context.Context, broker ids.Node, load *partitionLoad, at record.Offset) (*kmsg.FetchResponseTopicPartition, error) {
	answer, err := admin.CursorAt(load.target(), at).Fetch(ctx, a.Cluster, broker, admin.FetchOptions{MaxBytes: 1})
	return answer, classify(kmsg.Fetch, err)
}

func (load *partitionLoad) uncommitted() error {
	return retriableError{fmt.Errorf("the records of %s-%d are not committed yet", load.topic, load.id.Index)}
}

// sameRecords reports whether a stored batch is the seed's. Its times and its codec may differ.
func sameRecords(stored, seeded record.Batch) (bool, error) {
	if stored.BaseOffset() != seeded.BaseOffset() || stored.Count() != seeded.Count() || stored.ProducerID() != seeded.ProducerID() {
		return false, nil
	}
	codecs := record.NewCodecs()
	got, err := digestRecords(codecs, stored)
	if err != nil {
		return false, err
	}
	want, err := digestRecords(codecs, seeded)
	return bytes.Equal(got, want), err
}

// digestRecords returns a digest of the keys, values and headers in a batch.
func digestRecords(codecs *record.Codecs, load record.Batch) ([]byte, error) {
	digest := sha256.New()
	err := codecs.Each(load, func(r record.Record) bool {
		fmt.Fprintf(digest, "%q %q %q\n", r.Key, r.Value, r.Headers)
		return true
	})
	return digest.Sum(nil), err
}

// awaitLeaders is pending while a leader in another process has yet to fill a bed that this broker
// follows. If that process dies first, this one may become the leader, and must then write the rest.
func (a *Applier) awaitLeaders(ctx context.Context, broker ids.Node, loads []*partitionLoad) error {
	loads = slices.DeleteFunc(loads, func(load *partitionLoad) bool { return isClosed(load.done) }) // as by another broker of this process
	if len(loads) == 0 {
		return nil
	}
	loads, ends, doubt := a.logEnds(ctx, broker, admin.ReplicaLog, loads)
	for i, load := range loads {
		if err := a.skipMarkers(ctx, broker, load, ends[i]); err != nil {
			return err
		}
		unfinished, err := a.lacksRecords(ctx, broker, load, ends[i])
		if err != nil {
			return err
		}
		if unfinished {
			return retriableError{fmt.Errorf("the leader of %s-%d has yet to write its records", load.topic, load.id.Index)}
		}
		load.finish()
	}
	return doubt
}
