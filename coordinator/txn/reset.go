package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Snapshot is what a shard knew in one leader epoch. A reset of the cluster empties the shard's log,
// and hands this to its successor, so that the producers that outlive the reset are told apart.
type Snapshot struct {
	Epoch record.Epoch
	// Statuses has the value of each transactional id's record.
	Statuses map[string][]byte
}

// Snapshots returns those of the shards that are loaded, without waiting for any replica.
func (c *Coordinator) Snapshots() map[coordinator.Shard]Snapshot {
	all := map[coordinator.Shard]Snapshot{}
	for _, at := range c.Shards() {
		coordinator.Peek(c.Runtime, at, func(s *shard, e *coordinator.Event) { all[at] = s.snapshot(e) })
	}
	return all
}

// snapshot includes the ids that have been silent since an earlier reset, as far as the shard has room for them.
func (s *shard) snapshot(e *coordinator.Event) Snapshot {
	statuses, room := map[string][]byte{}, maxShardBytes-s.bytes
	for id, t := range s.byID {
		st := t.Status
		st.Partitions = nil
		statuses[id] = st.encode(id).Value
	}
	for id, value := range s.c.Config.Transactions.BeforeReset[int32(e.Shard)] {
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
	settings := &s.c.Config.Transactions
	value := settings.BeforeReset[int32(e.Shard)][id]
	if value == nil {
		return st, false
	}
	st, err := decodeStatus(value)
	return st, err == nil && st.updated > e.Now.Add(-settings.IDExpiration).UnixMilli()
}

// wiped reports whether a producer may be one whose state a reset of the cluster has removed.
func (s *shard) wiped(txn replica.Transaction) bool {
	return s.byID[txn.ID] == nil && 0 <= txn.ProducerID && txn.ProducerID < s.c.Config.Transactions.ResetBelow &&
		0 <= txn.ProducerEpoch && txn.ProducerEpoch <= lastEpoch
}

// restore gives an id that a reset has wiped its earlier status, so that its producer carries on and
// a fenced one stays fenced. If the producer had a transaction open, or may have had, restore writes
// nothing and reports mustAbort, since the reset has taken that transaction's records.
func (s *shard) restore(e *coordinator.Event, txn replica.Transaction) (mustAbort bool, err error) {
	if !s.wiped(txn) {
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

// abortWiped records the end of the transaction that a reset has taken, so that its producer can begin another.
func (s *shard) abortWiped(e *coordinator.Event, txn replica.Transaction) error {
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

// abortRequired is the answer to a producer that goes on with a transaction which a reset has taken.
func abortRequired(txn replica.Transaction) error {
	if txn.Implicit {
		return kerr.TransactionAbortable
	}
	return kerr.InvalidProducerIDMapping // clients of the older flow may not know the former
}
