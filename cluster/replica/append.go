package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Write is the part of a Produce request that is for one partition.
type Write struct {
	// Records is changed in place. It is not used after Append returns.
	Records []byte
	// AllReplicas stands for acks=-1.
	AllReplicas bool
	AllowZstd   bool
	// Guard admits a transaction's first batch.
	Guard VerificationGuard
}

// AppendResult describes a batch that the leader has appended, but may not be allowed to acknowledge yet.
type AppendResult struct {
	Offset   record.Offset
	LogStart record.Offset
	// AppendTime is the time given to the records, or -1 if they keep the producer's. As in Kafka, a retry is told the
	// greatest timestamp of the original batch, whatever the topic's timestamp type.
	AppendTime int64

	p    *Partition
	lead *leadership
	next record.Offset
	// flush and replicas say whether the acknowledgement has to wait for a sync, and for the high watermark.
	flush, replicas bool
}

// Append checks a producer's batch and appends it to the leader's log. A retry of a batch that is already there gets
// the result of the original, and so waits for the same replicas. The error may be an [UnconfirmedError].
func (p *Partition) Append(w Write) (AppendResult, error) {
	cfg, now := p.cfg.Load(), time.Now()
	// Checking the records is the costly part, so it runs outside the lock. Errors about the replica still take
	// precedence.
	rules := log.RulesFor(cfg, now)
	rules.AllowZstd = w.AllowZstd
	batch, invalid := p.m.codecs.Check(w.Records, rules)

	p.mu.Lock()
	defer p.mu.Unlock()
	if invalid != nil {
		return AppendResult{}, cmp.Or(w.Guard.Err(), p.checkWritable(record.NoEpoch, w.AllReplicas), invalid)
	}
	result, err := p.appendChecked(batch, w, now)
	p.retries.note(batch, err, now)
	if err != nil {
		return AppendResult{}, p.markUnconfirmed(err)
	}
	return result, nil
}

func (p *Partition) appendChecked(b record.Batch, w Write, now time.Time) (AppendResult, error) {
	err := p.checkWritable(record.NoEpoch, w.AllReplicas)
	if err == nil && w.AllReplicas {
		err = p.checkUncappedMinISR()
	}
	if err == nil && b.Transactional() {
		err = p.verifyBatch(b, w.Guard)
	}
	if err == nil {
		err = p.checkRetryOrder(b, now)
	}
	if err != nil {
		return AppendResult{}, err
	}
	return p.write(b, w.AllReplicas, now)
}

// checkWritable returns why the replica cannot take a write in the given leader epoch, or nil.
func (p *Partition) checkWritable(epoch record.Epoch, allReplicas bool) error {
	if err := p.checkRole(epoch, true); err != nil {
		return err
	}
	if allReplicas && p.lead.UnderMinISR {
		return errcode.New(kerr.NotEnoughReplicas, "%s has %d in-sync replicas, but min.insync.replicas asks for %d.",
			p.logID, len(p.state.ISR), p.minISR)
	}
	return nil
}

// checkUncappedMinISR refuses a producer's write as Kafka did before 3.7, when min.insync.replicas could ask for more replicas
// than the partition has.
func (p *Partition) checkUncappedMinISR() error {
	r, asked := p.m.Config.Release, p.cfg.Load().MinInsyncReplicas
	if r.Before(release.V3_7) && len(p.state.ISR) < asked {
		return errcode.New(kerr.NotEnoughReplicas, "%s has %d in-sync replicas, but min.insync.replicas asks for %d, "+
			"which Kafka %v does not lower to the replication factor.", p.logID, len(p.state.ISR), asked, r)
	}
	return nil
}

// write appends a batch that has passed every check.
func (p *Partition) write(b record.Batch, allReplicas bool, now time.Time) (AppendResult, error) {
	appended, err := p.log.AppendAsLeader(b, p.lead.Epoch)
	if err != nil {
		return AppendResult{}, p.handleLogError(err)
	}
	// No client retries a batch after it has aborted the transaction. But a client that has given a batch up may use
	// its sequence again, and would then be acknowledged records that nobody will read.
	if appended.Duplicate && b.Transactional() && p.wasAborted(b.ProducerID(), appended.First) {
		return AppendResult{}, errcode.New(kerr.OutOfOrderSequenceNumber,
			"Producer %d has used sequence %d in a transaction that was aborted. Start the producer again.",
			b.ProducerID(), b.BaseSequence())
	}
	if !appended.Duplicate {
		p.afterAppend(appended.Next, now)
		p.count(bytesIn, len(b))
		if !b.Control() {
			p.count(recordsIn, int(appended.Next-appended.First))
		}
	}
	result := p.resultUpTo(appended.Next, allReplicas)
	result.Offset = appended.First
	if b.LogAppendTime() || appended.Duplicate {
		result.AppendTime = appended.Timestamp
	}
	return result, nil
}

// resultUpTo returns a result that waits for the log up to an offset.
func (p *Partition) resultUpTo(next record.Offset, allReplicas bool) AppendResult {
	return AppendResult{
		LogStart: p.tier.PartitionStart(p.log.Bounds()), AppendTime: -1, p: p, lead: p.lead, next: next,
		flush: p.lead.flushed < next, replicas: allReplicas && !p.lead.HasCommitted(next),
	}
}

// afterAppend wakes the followers, starts the clock for their lag, and moves the high watermark if the leader is alone.
func (p *Partition) afterAppend(end record.Offset, now time.Time) {
	if len(p.lead.Followers) > 0 {
		p.followers.wake()
		p.lead.RecordAppend(end, now, p.m.Config.ReplicaLagTime)
		p.watchLag()
		if p.m.Config.ReplicaLagMessages > 0 {
			p.reviewISR(now)
		}
	}
	p.advanceHighWatermark()
}

// advanceHighWatermark moves the leader's high watermark as far as it may go.
func (p *Partition) advanceHighWatermark() {
	p.lead.flushed = p.log.Bounds().Flushed
	if !p.lead.AdvanceHighWatermark(p.lead.flushed) {
		return
	}
	p.log.SetHighWatermark(p.lead.HighWatermark)
	if p.tier != nil && p.tier.NoteSealed(p.log) {
		p.m.Tier.Schedule(tierAccess{p})
	}
	p.lead.wakeWaiters()
	p.wakeAll()
}

// Settled reports whether the batch can be acknowledged without [AppendResult.Wait].
func (r *AppendResult) Settled() bool { return !r.flush && !r.replicas }

// Wait returns nil once the batch may be acknowledged. After an error the batch may still be in the log, and may still
// be committed.
func (r *AppendResult) Wait(ctx context.Context, deadline time.Time) error {
	if r.Settled() {
		return nil
	}
	if r.flush {
		r.p.flushIfDue()
	}
	return await(ctx, deadline, r.progress)
}

// await calls progress until that returns an outcome rather than a channel to wait on.
func await(ctx context.Context, deadline time.Time, progress func() (<-chan struct{}, error)) error {
	var timeout <-chan time.Time
	for {
		moved, err := progress()
		if moved == nil {
			return err
		}
		if timeout == nil {
			timeout = time.After(time.Until(deadline))
		}
		select {
		case <-moved:
		case <-timeout:
			return kerr.RequestTimedOut
		case <-ctx.Done():
			return kerr.RequestTimedOut
		}
	}
}

// progress returns the outcome, or else a channel to wait on.
func (r *AppendResult) progress() (<-chan struct{}, error) {
	r.p.mu.Lock()
	defer r.p.mu.Unlock()
	if ready, err := r.lead.Answer(r.next, r.replicas, r.p.failure != nil); ready {
		return nil, err
	}
	return r.lead.nextMove(), nil
}
