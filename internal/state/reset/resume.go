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

// maxLeadingMarkers is the length of the longest log that is searched for transaction markers at its start. A longer
// log is assumed to have records.
const maxLeadingMarkers = 100

// batchAt returns the index of the batch that begins at an offset, or -1.
func (load *partitionLoad) batchAt(offset record.Offset) int {
	return slices.IndexFunc(load.batches, func(batch record.Batch) bool { return batch.BaseOffset() == offset })
}

// lacksRecords reports whether a broker's replica is empty, or ends with a batch of the load other than the last.
func (a *Applier) lacksRecords(ctx context.Context, broker ids.Node, load *partitionLoad) (bool, error) {
	next := load.batchAt(load.end)
	if next <= 0 {
		return next == 0, nil
	}
	want := load.batches[next-1]
	answer, err := a.fetchBatch(ctx, broker, load, want.BaseOffset())
	if err != nil {
		return false, err
	}
	if answer.ErrorCode == kerr.OffsetOutOfRange.Code || answer.LogStartOffset > 0 {
		return false, nil // Records have been deleted, so the partition has been in use.
	}
	stored, _, err := record.Split(answer.RecordBatches)
	if err != nil {
		return false, load.uncommitted()
	}
	return sameRecords(stored, want)
}

// skipMarkers moves a load's offsets past the transaction markers with which a replica's log begins. A transaction that
// has added the partition leaves a marker even if it has written nothing. The barrier cannot delay that marker, because
// the same request carries the markers of other partitions.
func (a *Applier) skipMarkers(ctx context.Context, broker ids.Node, load *partitionLoad) error {
	for first := load.batches[0].BaseOffset(); first < load.end && load.end <= maxLeadingMarkers; first++ {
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
func (a *Applier) fetchBatch(
	ctx context.Context, broker ids.Node, load *partitionLoad, at record.Offset,
) (*kmsg.FetchResponseTopicPartition, error) {
	answer, err := admin.CursorAt(load.partition, at).Fetch(ctx, a.Cluster, broker, admin.FetchOptions{MaxBytes: 1})
	return answer, classify(kmsg.Fetch, err)
}

func (load *partitionLoad) uncommitted() error {
	return retriableError{fmt.Errorf("the records of %s are not committed yet", load.partition)}
}

// sameRecords reports whether a stored batch has the wanted batch's records. Their timestamps and their codec may
// differ.
func sameRecords(stored, wanted record.Batch) (bool, error) {
	if stored.BaseOffset() != wanted.BaseOffset() || stored.Count() != wanted.Count() || stored.ProducerID() != wanted.ProducerID() {
		return false, nil
	}
	codecs := record.NewCodecs()
	got, err := digestRecords(codecs, stored)
	if err != nil {
		return false, err
	}
	want, err := digestRecords(codecs, wanted)
	return bytes.Equal(got, want), err
}

// digestRecords returns a digest of the keys, values and headers in a batch.
func digestRecords(codecs *record.Codecs, b record.Batch) ([]byte, error) {
	digest := sha256.New()
	err := codecs.Each(b, func(r record.Record) bool {
		fmt.Fprintf(digest, "%q %q %q\n", r.Key, r.Value, r.Headers)
		return true
	})
	return digest.Sum(nil), err
}

// awaitLeaders returns a retriableError while a leader in another process has yet to write the records of a partition
// that this broker follows. If that process dies first, this broker may become the leader, and must then write the
// rest.
func (a *Applier) awaitLeaders(ctx context.Context, broker ids.Node, loads []*partitionLoad) error {
	// Another broker of this process may have finished a load already.
	loads = slices.DeleteFunc(loads, func(load *partitionLoad) bool { return isClosed(load.done) })
	if len(loads) == 0 {
		return nil
	}
	loads, failure := a.findLogEnds(ctx, broker, admin.ReplicaLog, loads)
	for _, load := range loads {
		if err := a.skipMarkers(ctx, broker, load); err != nil {
			return err
		}
		incomplete, err := a.lacksRecords(ctx, broker, load)
		if err != nil {
			return err
		}
		if incomplete {
			return retriableError{fmt.Errorf("the leader of %s has yet to write its records", load.partition)}
		}
		load.finish()
	}
	return failure
}
