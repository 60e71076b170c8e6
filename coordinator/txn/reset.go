package txn

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

// wiped reports whether a producer may be one whose state a reset of the cluster has removed.
func (s *shard) wiped(txn replica.Transaction) bool {
	return s.byID[txn.ID] == nil && 0 <= txn.ProducerID && txn.ProducerID < s.c.Config.Transactions.ResetBelow &&
		0 <= txn.ProducerEpoch && txn.ProducerEpoch <= lastEpoch
}

// adopt takes such a producer at its word, so that it can carry on.
func (s *shard) adopt(e *coordinator.Event, txn replica.Transaction) error {
	return s.write(e, txn.ID, Status{
		Producer: Producer{txn.ProducerID, txn.ProducerEpoch}, State: kmsg.TransactionStateEmpty,
		Timeout: s.c.Config.Transactions.MaxTimeout, Started: -1, previousID: noID, nextID: noID,
	})
}
