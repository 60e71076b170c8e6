package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Snapshot is the state of a shard in one leader epoch. A reset of the cluster empties the shard's log and passes the
// snapshot to the next coordinator, which uses it to recognize the producers that were running before the reset.
type Snapshot struct {
	Epoch record.Epoch
	// Statuses has the value of each transactional id's record.
	Statuses map[string][]byte
}

// Reset is what a reset of the cluster hands on to the coordinators that start after it. It is never changed in place.
type Reset struct {
	// NextProducerID is the first producer id that is given out after the reset.
	NextProducerID int64
	// Statuses has, for each partition of __transaction_state, the value of each id's last record before the reset.
	Statuses map[int32]map[string][]byte
}

// Snapshots returns a snapshot of each loaded shard, without waiting for any replica.
func (c *Coordinator) Snapshots() map[coordinator.Shard]Snapshot {
	all := map[coordinator.Shard]Snapshot{}
	for _, at := range c.Shards() {
		coordinator.Peek(c.Runtime, at, func(s *shard, e *coordinator.Event) { all[at] = s.snapshot(e) })
	}
	return all
}

// snapshot also includes the ids from before the previous reset that have not been used since, as far as they fit
// maxShardBytes.
func (s *shard) snapshot(e *coordinator.Event) Snapshot {
	statuses, room := map[string][]byte{}, maxShardBytes-s.bytes
	for id, t := range s.byID {
		st := t.Status
		st.Partitions = nil
		statuses[id] = st.encode(id).Value
	}
	for id, value := range s.c.lastReset.Statuses[int32(e.Shard)] {
		_, known := s.beforeReset(e, id)
		if known && statuses[id] == nil && room >= len(id)+idOverhead {
			statuses[id] = value
			room -= len(id) + idOverhead
		}
	}
	return Snapshot{e.Epoch, statuses}
}

// beforeReset returns the status that an id had at the last reset, unless that is unknown or has expired.
func (s *shard) beforeReset(e *coordinator.Event, id string) (st Status, known bool) {
	value := s.c.lastReset.Statuses[int32(e.Shard)][id]
	if value == nil {
		return st, false
	}
	st, err := decodeStatus(value)
	return st, err == nil && st.updated > e.Now.Add(-s.c.Config.Transactions.IDExpiration).UnixMilli()
}

// removedByReset reports whether a reset of the cluster may have removed the producer's state.
func (s *shard) removedByReset(txn replica.Transaction) bool {
	return s.byID[txn.ID] == nil && 0 <= txn.ProducerID && txn.ProducerID < s.c.lastReset.NextProducerID &&
		0 <= txn.ProducerEpoch && txn.ProducerEpoch <= lastEpoch
}

// restore writes back the status that a reset has removed, so that the id's producer can continue and a fenced producer
// stays fenced. If the producer had a transaction open, or may have had one, restore writes nothing and reports
// mustAbort, because the reset has removed that transaction's records.
func (s *shard) restore(e *coordinator.Event, txn replica.Transaction) (mustAbort bool, err error) {
	if !s.removedByReset(txn) {
		return false, nil
	}
	st, known := s.beforeReset(e, txn.ID)
	switch {
	case !known:
		return true, nil
	case st.ongoing():
		err := st.expect(Producer{txn.ProducerID, txn.ProducerEpoch})
		return err == nil, err
	}
	return false, s.write(e, txn.ID, st)
}

// abortRemoved records a transaction that a reset has removed as aborted, so that its producer can begin another.
func (s *shard) abortRemoved(e *coordinator.Event, txn replica.Transaction) error {
	timeout := s.c.Config.Transactions.MaxTimeout
	st, known := s.beforeReset(e, txn.ID)
	if known {
		timeout = st.Timeout
	}
	return s.write(e, txn.ID, Status{
		Producer: Producer{txn.ProducerID, txn.ProducerEpoch}, State: kmsg.TransactionStateCompleteAbort,
		Timeout: timeout, Started: e.Now.UnixMilli(), previousID: noID, nextID: noID,
	})
}

// abortRequired returns the error for a producer that continues a transaction which a reset has removed.
func abortRequired(txn replica.Transaction) error {
	if txn.Implicit {
		return kerr.TransactionAbortable
	}
	return kerr.InvalidProducerIDMapping // clients of the older flow may not know TRANSACTION_ABORTABLE
}
