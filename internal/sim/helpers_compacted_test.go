package sim

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// liveValues holds each key of a compacted partition whose latest record is not a tombstone.
type liveValues map[string]string

func (v liveValues) apply(codecs *record.Codecs, b record.Batch) error {
	return codecs.Each(b, func(r record.Record) bool {
		if r.Value == nil {
			delete(v, string(r.Key))
		} else {
			v[string(r.Key)] = string(r.Value)
		}
		return true
	})
}

// fetchLive reads a partition from one broker, leader or not, as a read_committed consumer does. It is an
// error if a transaction is open there.
func (m *Machine) fetchLive(topic string, index int32, from int64) (liveValues, error) {
	live, codecs := liveValues{}, record.NewCodecs()
	req := FetchRequest(topic, from, 0)
	req.IsolationLevel = 1
	at := &req.Topics[0].Partitions[0]
	at.Partition = index
	for {
		resp, err := Try[*kmsg.FetchResponse](m, req, time.Second)
		if err != nil {
			return nil, err
		}
		got := resp.Topics[0].Partitions[0]
		switch {
		case got.ErrorCode != 0:
			return nil, fmt.Errorf("%s-%d on broker %d: %w", topic, index, m.ID, kerr.ErrorForCode(got.ErrorCode))
		case got.LastStableOffset != got.HighWatermark:
			return nil, fmt.Errorf("%s-%d on broker %d is stable up to %d of %d", topic, index, m.ID, got.LastStableOffset, got.HighWatermark)
		case len(got.RecordBatches) == 0:
			return live, nil
		}
		aborted, skipping := got.AbortedTransactions, map[int64]bool{}
		for b := record.Batch(got.RecordBatches); len(b) > 0 && err == nil; b = b[b.Size():] {
			for ; len(aborted) > 0 && aborted[0].FirstOffset < int64(b.NextOffset()); aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if b.Control() {
				delete(skipping, b.ProducerID())
			} else if !b.Transactional() || !skipping[b.ProducerID()] {
				err = live.apply(codecs, b[:b.Size()])
			}
			at.FetchOffset = int64(b.NextOffset())
		}
		if err != nil {
			return nil, err
		}
	}
}

// outcome is what a replica's own batches say of a batch.
type outcome int

const (
	undecided outcome = iota
	committed
	aborted
)

// outcomes gives each batch of a transaction the outcome of its producer's next marker.
func outcomes(batches []record.Batch) []outcome {
	all, next := make([]outcome, len(batches)), map[int64]outcome{}
	for i := len(batches) - 1; i >= 0; i-- {
		b := batches[i]
		switch marker, isMarker := b.Marker(); {
		case isMarker && marker.Commit:
			next[b.ProducerID()] = committed
		case isMarker:
			next[b.ProducerID()] = aborted
		case b.Transactional():
			all[i] = next[b.ProducerID()]
		default:
			all[i] = committed
		}
	}
	return all
}
