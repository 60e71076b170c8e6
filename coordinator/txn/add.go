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

// parkTime is how long an addition waits for the markers of the transaction before it. They usually
// take a round trip, and a client that is turned away sleeps for 20 to 100 ms.
const parkTime = 500 * time.Millisecond

// Addition asks that partitions be part of a producer's transaction, which begins with the first.
type Addition struct {
	replica.Transaction
	Partitions []replica.TopicPartition
	// VerifyOnly adds nothing. A partition that is not there yet gets TRANSACTION_ABORTABLE.
	VerifyOnly bool
}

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

// AddEach is Add for several transactions, so that one's wait does not add to another's.
func (c *Coordinator) AddEach(ctx context.Context, additions []Addition) [][]error {
	outcomes := make([][]error, len(additions))
	for from := 0; from < len(additions); from += maxParcels {
		var running sync.WaitGroup
		for i := from + 1; i < min(from+maxParcels, len(additions)); i++ {
			running.Go(func() { outcomes[i] = c.Add(ctx, additions[i]) })
		}
		outcomes[from] = c.Add(ctx, additions[from])
		running.Wait()
	}
	return outcomes
}

// Refuse returns the outcomes of an addition that fails because of some of its partitions.
func Refuse(partitions []replica.TopicPartition, guilty func(replica.TopicPartition) bool, err error) []error {
	errs := forAll(partitions, kerr.OperationNotAttempted)
	for i, p := range partitions {
		if guilty(p) {
			errs[i] = err
		}
	}
	return errs
}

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

// extended returns the status of an open transaction that has the addition's partitions too.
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
