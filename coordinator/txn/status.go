package txn

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

const (
	noID int64 = -1
	// maxIDBytes is the longest transactional id that a record's key can hold. Flexible requests can carry longer ones.
	maxIDBytes = math.MaxInt16
	// lastEpoch is the highest epoch that a producer is given. The epoch above it is reserved for the producer's last
	// markers.
	lastEpoch = math.MaxInt16 - 1
	// BumpingVersion is the transaction.version from which the end of a transaction raises the epoch.
	BumpingVersion = 2
)

// Producer is one incarnation of a transactional id.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer stands for a client that has no id yet.
var NoProducer = Producer{noID, -1}

// Status is the durable state of a transactional id, which Kafka calls TransactionMetadata. Each record replaces the one
// before.
type Status struct {
	Producer
	State   kmsg.TransactionState
	Timeout time.Duration
	// Partitions is sorted, and never changed in place.
	Partitions []replica.TopicPartition
	// Started and updated are in Unix milliseconds. Started is -1 before the first transaction.
	Started, updated int64

	// previousID is the producer id from before the last epoch bump. That producer may not have received the new epoch,
	// and may still ask for it with the old one. It is noID if the bump has fenced that producer.
	previousID int64
	// nextID is the producer id that takes over when this transaction is complete, because the epochs have run out.
	// Otherwise it is noID.
	nextID int64
	// version is BumpingVersion for an ongoing transaction of the newer flow and for a decision that has bumped the
	// epoch. Otherwise it is 0.
	version int16
}

// ending reports whether the outcome is decided, and the markers are being written.
func (st Status) ending() bool {
	return st.State == kmsg.TransactionStatePrepareCommit || st.State == kmsg.TransactionStatePrepareAbort
}

func (st Status) ongoing() bool { return st.State == kmsg.TransactionStateOngoing }

func (st Status) commits() bool {
	return st.State == kmsg.TransactionStatePrepareCommit || st.State == kmsg.TransactionStateCompleteCommit
}

// bumpedFrom reports whether the current producer was made from p by the last epoch bump, and p was not fenced by it.
func (st Status) bumpedFrom(p Producer) bool {
	if st.previousID == st.ID {
		return p == Producer{st.ID, st.Epoch - 1}
	}
	return st.previousID != noID && p == Producer{st.previousID, lastEpoch}
}

// next returns the producer that may begin the next transaction.
func (st Status) next() Producer {
	if st.nextID != noID {
		return Producer{st.nextID, 0}
	}
	return st.Producer
}

// expect returns nil if a request's producer is p, and otherwise the error for that request.
func (p Producer) expect(got Producer) error {
	switch {
	case got.ID != p.ID:
		return kerr.InvalidProducerIDMapping
	case got.Epoch != p.Epoch:
		return kerr.ProducerFenced
	}
	return nil
}

// decided returns the status of the transaction's prepare record. The epoch stays the same.
func (st Status) decided(commit bool) Status {
	st.State, st.version = kmsg.TransactionStatePrepareAbort, 0
	if commit {
		st.State = kmsg.TransactionStatePrepareCommit
	}
	return st
}

// bumped moves a decided transaction to the next epoch, so that its markers make the partitions reject the producer's
// batches that are still in flight. It fails with errNeedsID if the epochs have run out and unused is noID.
func (st Status) bumped(unused int64) (Status, error) {
	if st.Epoch >= lastEpoch {
		if unused == noID {
			return st, errNeedsID
		}
		st.nextID = unused
	}
	st.previousID, st.version = st.ID, BumpingVersion
	st.Epoch++
	return st, nil
}

// completed returns the status of a decided transaction whose markers are all written.
func (st Status) completed() Status {
	if st.commits() {
		st.State = kmsg.TransactionStateCompleteCommit
	} else {
		st.State = kmsg.TransactionStateCompleteAbort
	}
	st.Producer, st.nextID, st.Partitions = st.next(), noID, nil
	return st
}

func (st Status) holds(p replica.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(st.Partitions, p, comparePartitions)
	return found
}

func comparePartitions(a, b replica.TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// ByTopic groups consecutive partitions of the same topic, as requests and responses list them.
func ByTopic(partitions []replica.TopicPartition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		var run []int32
		for i, p := range partitions {
			run = append(run, p.Index)
			if i+1 == len(partitions) || partitions[i+1].Topic != p.Topic {
				if !yield(p.Topic, run) {
					return
				}
				run = nil
			}
		}
	}
}

// AppendTopic adds one topic's partitions to a list.
func AppendTopic(list []replica.TopicPartition, topic string, indexes []int32) []replica.TopicPartition {
	for _, index := range indexes {
		list = append(list, replica.TopicPartition{Topic: topic, Index: index})
	}
	return list
}

func encodeKey(id string) []byte { return (&kmsg.TxnMetadataKey{TransactionalID: id}).AppendTo(nil) }

// encode returns the status as Kafka's TransactionLogValue, version 1.
func (st Status) encode(id string) coordinator.Record {
	v := kmsg.TxnMetadataValue{
		Version: 1, ProducerID: st.ID, ProducerEpoch: st.Epoch, TimeoutMillis: int32(st.Timeout.Milliseconds()), State: st.State,
		LastUpdateTimestamp: st.updated, StartTimestamp: st.Started, ClientTransactionVersion: st.version,
		PreviousProducerID: st.previousID, NextProducerID: st.nextID, NextProducerEpoch: -1,
	}
	if st.State != kmsg.TransactionStateEmpty {
		v.Topics = []kmsg.TxnMetadataValueTopic{} // Kafka accepts null only in the state Empty
	}
	for topic, indexes := range ByTopic(st.Partitions) {
		v.Topics = append(v.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes})
	}
	return coordinator.Record{Key: encodeKey(id), Value: v.AppendTo(nil)}
}

func decodeStatus(value []byte) (Status, error) {
	v := kmsg.NewTxnMetadataValue()
	err := v.ReadFrom(value)
	st := Status{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, State: v.State, Timeout: time.Duration(v.TimeoutMillis) * time.Millisecond,
		Started: v.StartTimestamp, updated: v.LastUpdateTimestamp,
		previousID: v.PreviousProducerID, nextID: v.NextProducerID, version: v.ClientTransactionVersion,
	}
	for _, t := range v.Topics {
		st.Partitions = AppendTopic(st.Partitions, t.Topic, t.Partitions)
	}
	return st, err
}
