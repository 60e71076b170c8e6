package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Event is one step of a machine: a request, a timer or a change of metadata. It must not be kept.
type Event struct {
	Now   time.Time
	Image *metadata.Image
	Shard Shard
	// Epoch is the partition's leader epoch, which Kafka calls the coordinator epoch.
	Epoch record.Epoch

	shard *shard
	// held are the replies and effects. When the event ends, each is told how much of the log must commit before it goes ahead.
	held []func(replica.AppendResult)
	// broken is why the shard must be dropped when the event ends.
	broken error
}

// Append appends records as one batch, so that all or none of them survive, and replays them. After
// an error the machine is unchanged. The error is one that a client can be given:
// MESSAGE_TOO_LARGE, COORDINATOR_NOT_AVAILABLE or NOT_COORDINATOR.
func (e *Event) Append(records ...Record) error {
	return e.appendRecords(record.Plain(record.None), replica.VerificationGuard{}, records)
}

// AppendInTransaction is Append for records that count only once the guard's transaction commits.
// It may also fail with the guard's error, INVALID_PRODUCER_EPOCH or INVALID_TXN_STATE.
func (e *Event) AppendInTransaction(guard replica.VerificationGuard, records ...Record) error {
	return e.appendRecords(record.BatchHeader{
		Transactional: true, ProducerID: guard.ProducerID, ProducerEpoch: guard.ProducerEpoch, BaseSequence: -1,
	}, guard, records)
}

func (e *Event) appendRecords(header record.BatchHeader, guard replica.VerificationGuard, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	list := make([]record.Record, len(records))
	for i, r := range records {
		list[i] = record.Record{Offset: record.Offset(i), Timestamp: e.Now.UnixMilli(), Key: r.Key, Value: r.Value}
	}
	batch, err := e.shard.Replicas.Codecs().Build(header, list)
	if err != nil {
		return kerr.MessageTooLarge
	}
	return e.write(func(p *replica.Partition) (replica.AppendResult, error) { return p.AppendOwn(e.Epoch, batch, guard) }, batch)
}

// AppendMarker ends a transaction in this shard. Besides Append's errors, it fails for a marker
// that is out of date, with INVALID_PRODUCER_EPOCH or TRANSACTION_COORDINATOR_FENCED.
func (e *Event) AppendMarker(marker replica.Marker) error {
	return e.write(func(p *replica.Partition) (replica.AppendResult, error) { return p.AppendMarker(e.Epoch, marker) },
		record.BuildMarker(marker.Marker, e.Now.UnixMilli()))
}

func (e *Event) write(appendTo func(*replica.Partition) (replica.AppendResult, error), batch record.Batch) error {
	s := e.shard
	if e.broken != nil {
		return kerr.NotCoordinator
	}
	appended, err := appendTo(s.partition)
	switch {
	case err == nil:
		s.tail = appended
		e.broken = ReplayBatch(s.machine, s.Replicas.Codecs(), batch)
		if e.broken != nil {
			return kerr.NotCoordinator
		}
		return nil
	case replica.IsRoleError(err):
		e.broken = err
		return kerr.NotCoordinator
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.KafkaStorageError):
		return kerr.CoordinatorNotAvailable
	}
	return err
}

// Then runs an effect on a goroutine of its own, once all that the shard has appended by the end
// of this event is committed. If the shard is dropped first, the effect never runs; if later, its
// context ends. The next coordinator must therefore be able to redo it from the log.
func (e *Event) Then(effect func(ctx context.Context, shard Handle)) {
	s := e.shard
	e.held = append(e.held, func(tail replica.AppendResult) {
		s.goroutines.Go(func() {
			for s.ctx.Err() == nil {
				switch err := tail.Wait(s.ctx, time.Now().Add(time.Hour)); {
				case err == nil:
					effect(s.ctx, Handle{s})
					return
				case !errors.Is(err, kerr.RequestTimedOut):
					return // This broker is no longer the leader, as the next image will show.
				}
			}
		})
	})
}

// Handle lets an effect run events on the shard that started it, and never on one that was loaded later.
type Handle struct {
	shard *shard
}

// Prune deletes the records below an offset from the shard's log. The records that replace them must be committed.
func (h Handle) Prune(below record.Offset) error {
	return h.shard.partition.Prune(h.shard.epoch, below)
}

// Run runs an event and reports true, unless the shard has been dropped.
func (h Handle) Run(event func(*Event)) bool { return h.shard.run(event) }
