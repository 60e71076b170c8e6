package txn

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

// parkTime is how long an addition waits for the markers of the previous transaction. Waiting is faster than refusing:
// the markers usually take one round trip, whereas a client that gets CONCURRENT_TRANSACTIONS sleeps for 20 to 100 ms.
const parkTime = 500 * time.Millisecond

// Addition is a request to add partitions to a producer's transaction. The first addition begins the transaction.
type Addition struct {
	replica.Transaction
	Partitions []replica.TopicPartition
	// VerifyOnly asks for a check instead: a partition that is not in the transaction gets TRANSACTION_ABORTABLE.
	VerifyOnly bool
}

// parkedAddition is an addition that waits for the previous transaction to complete.
type parkedAddition struct {
	Addition
	reply *coordinator.Reply[Status]
}

// Add adds all of the partitions or none, and returns an outcome for each.
func (c *Coordinator) Add(ctx context.Context, a Addition) []error {
	image := c.Replicas.Image()
	unknown := func(p replica.TopicPartition) bool { return lookUp(image, p) == nil }
	if slices.ContainsFunc(a.Partitions, unknown) {
		return Refuse(a.Partitions, unknown, kerr.UnknownTopicOrPartition)
	}
	if a.ID == "" {
		return forAll(a.Partitions, kerr.InvalidRequest)
	}
	st, err := coordinator.Park(ctx, c.Runtime, c.ShardOf(a.ID), func(s *shard, e *coordinator.Event, reply *coordinator.Reply[Status]) {
		s.add(e, a, reply)
	})
	errs := forAll(a.Partitions, err)
	for i, p := range a.Partitions {
		if err == nil && !st.holds(p) {
			errs[i] = kerr.TransactionAbortable
		}
	}
	return errs
}

// AddEach is Add for several transactions. They run concurrently, so that their waits overlap.
func (c *Coordinator) AddEach(ctx context.Context, additions []Addition) [][]error {
	outcomes := make([][]error, len(additions))
	for from := 0; from < len(additions); from += coordinator.MaxBatchRequests {
		var running sync.WaitGroup
		for i := from + 1; i < min(from+coordinator.MaxBatchRequests, len(additions)); i++ {
			running.Go(func() { outcomes[i] = c.Add(ctx, additions[i]) })
		}
		outcomes[from] = c.Add(ctx, additions[from])
		running.Wait()
	}
	return outcomes
}

// Refuse returns the outcomes of an addition that fails because of some of its partitions. Those get err, and the others
// get OPERATION_NOT_ATTEMPTED.
func Refuse(partitions []replica.TopicPartition, refused func(replica.TopicPartition) bool, err error) []error {
	errs := forAll(partitions, kerr.OperationNotAttempted)
	for i, p := range partitions {
		if refused(p) {
			errs[i] = err
		}
	}
	return errs
}

// forAll returns the same outcome for each partition.
func forAll(partitions []replica.TopicPartition, err error) []error {
	return slices.Repeat([]error{err}, len(partitions))
}

// lookUp returns a partition, or nil if it does not exist.
func lookUp(image *metadata.Image, p replica.TopicPartition) *metadata.Partition {
	if t := image.TopicNamed(p.Topic); t != nil {
		return t.Partition(p.Index)
	}
	return nil
}

// add answers an addition with the transaction's status, or parks it while the previous transaction is ending. It writes
// a record only if the transaction begins or gains a partition.
func (s *shard) add(e *coordinator.Event, a Addition, reply *coordinator.Reply[Status]) {
	if !a.VerifyOnly {
		mustAbort, err := s.restore(e, a.Transaction)
		if mustAbort {
			err = abortRequired(a.Transaction)
		}
		if err != nil {
			reply.Send(e, Status{}, err)
			return
		}
	}
	t := s.byID[a.ID]
	if t == nil {
		reply.Send(e, Status{}, kerr.InvalidProducerIDMapping)
		return
	}
	err := t.next().expect(Producer{a.ProducerID, a.ProducerEpoch})
	switch {
	case err != nil:
	case t.ending() && a.VerifyOnly:
		err = kerr.ConcurrentTransactions
	case t.ending():
		t.park(e, parkedAddition{a, reply})
		return
	case !a.VerifyOnly:
		if next := t.extended(a, e.Now); !t.ongoing() || len(next.Partitions) > len(t.Partitions) {
			err = s.write(e, a.ID, next)
		}
	}
	reply.Send(e, t.Status, err)
}

// extended returns the status after an addition: the transaction is ongoing, and includes the addition's partitions.
func (st Status) extended(a Addition, now time.Time) Status {
	if !st.ongoing() {
		st.State, st.Started, st.previousID = kmsg.TransactionStateOngoing, now.UnixMilli(), noID
	}
	st.version = 0
	if a.Implicit {
		st.version = BumpingVersion
	}
	all := slices.Concat(st.Partitions, a.Partitions)
	slices.SortFunc(all, comparePartitions)
	st.Partitions = slices.Compact(all)
	return st
}

// park holds an addition until the transaction completes. All parked additions are refused once the first has waited for
// parkTime.
func (t *transaction) park(e *coordinator.Event, a parkedAddition) {
	t.parked = append(t.parked, a)
	if len(t.parked) > 1 {
		return
	}
	t.timer = e.After(parkTime, func(e *coordinator.Event) {
		for _, a := range t.parked {
			a.reply.Send(e, Status{}, kerr.ConcurrentTransactions)
		}
		t.parked = nil
	})
}

// resume serves the additions that have waited for a transaction to complete.
func (s *shard) resume(e *coordinator.Event, t *transaction) {
	parked := t.parked
	t.parked = nil
	for _, a := range parked {
		s.add(e, a.Addition, a.reply)
	}
}
