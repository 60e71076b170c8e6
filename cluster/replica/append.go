package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Write is one partition's share of a Produce request.
type Write struct {
	// Records is changed in place, and not kept.
	Records []byte
	// AllReplicas is acks=-1.
	AllReplicas bool
	AllowZstd   bool
	// Ticket admits a transaction's first batch.
	Ticket VerificationGuard
}

// AppendResult is a batch that the leader has appended, but may not acknowledge yet.
type AppendResult struct {
	Offset   record.Offset
	LogStart record.Offset
	// AppendTime is the time given to the records, or -1 if they keep the producer's. As in Kafka, a
	// retry is told the first batch's greatest time on any topic.
	AppendTime int64

	p    *Partition
	lead *leadership
	next record.Offset
	// What the acknowledgement still waits for.
	flush, replicas bool
}

// Append checks a producer's batch and appends it to the leader's log. A retry of a batch that is
// already there gets the first one's receipt, and so waits for the same replicas. A refusal may be an [UnconfirmedError].
func (p *Partition) Append(w Write) (AppendResult, error) {
	cfg, now := p.cfg.Load(), time.Now()
	// The check is the costly part, so it runs outside the lock; its verdict comes second.
	rules := log.RulesFor(cfg, now)
	rules.AllowZstd = w.AllowZstd
	batch, invalid := p.m.codecs.Check(w.Records, rules)

	p.mu.Lock()
	defer p.mu.Unlock()
	if invalid != nil {
		return AppendResult{}, cmp.Or(w.Ticket.Refusal(), p.writable(record.NoEpoch, w.AllReplicas), invalid)
	}
	receipt, err := p.appendChecked(batch, w, now)
	p.refusals.note(batch, err, now)
	if err != nil {
		return AppendResult{}, p.markUnconfirmed(err)
	}
	return receipt, nil
}

func (p *Partition) appendChecked(b record.Batch, w Write, now time.Time) (AppendResult, error) {
	err := p.writable(record.NoEpoch, w.AllReplicas)
	if err == nil && b.Transactional() {
		err = p.admits(b, w.Ticket)
	}
	if err == nil {
		err = p.inSequence(b, now)
	}
	if err != nil {
		return AppendResult{}, err
	}
	return p.write(b, w.AllReplicas, now)
}

// writable returns why the replica cannot take a write in the given leader epoch, or nil.
func (p *Partition) writable(epoch record.Epoch, allReplicas bool) error {
	if err := p.check(epoch, true); err != nil {
		return err
	}
	if allReplicas && p.lead.UnderMinISR {
		return errcode.New(kerr.NotEnoughReplicas, "%s has %d in-sync replicas, but min.insync.replicas asks for %d.",
			p.logID, len(p.state.ISR), p.minISR)
	}
	return nil
}

// write appends a batch that has passed every check.
func (p *Partition) write(b record.Batch, allReplicas bool, now time.Time) (AppendResult, error) {
	appended, err := p.log.Append(b, p.lead.Epoch)
	if err != nil {
		return AppendResult{}, p.note(err)
	}
	// No client retries a batch once it has aborted. But one that has given a batch up may use its sequence
	// again, and an acknowledgement would then be for records that nobody will read.
	if appended.Duplicate && b.Transactional() && p.wasAborted(b.ProducerID(), appended.First) {
		return AppendResult{}, errcode.New(kerr.OutOfOrderSequenceNumber,
			"Producer %d has used sequence %d in a transaction that was aborted. Start the producer again.", b.ProducerID(), b.BaseSequence())
	}
	if !appended.Duplicate {
		p.grew(appended.Next, now)
		p.count(bytesIn, len(b))
		if !b.Control() {
			p.count(recordsIn, int(appended.Next-appended.First))
		}
	}
	receipt := p.receipt(appended.Next, allReplicas)
	receipt.Offset = appended.First
	if b.LogAppendTime() || appended.Duplicate {
		receipt.AppendTime = appended.Timestamp
	}
	return receipt, nil
}

// receipt returns one for the log up to an offset.
func (p *Partition) receipt(next record.Offset, allReplicas bool) AppendResult {
	return AppendResult{
		LogStart: p.tier.PartitionStart(p.log.Bounds()), AppendTime: -1, p: p, lead: p.lead, next: next,
		flush: p.lead.flushed < next, replicas: allReplicas && !p.lead.HasCommitted(next),
	}
}

// grew does what follows from an append on the leader.
func (p *Partition) grew(end record.Offset, now time.Time) {
	if len(p.lead.Followers) > 0 {
		p.followers.wake()
		p.lead.RecordAppend(end, now, p.m.Config.ReplicaLagTime)
		p.watchLag()
		if p.m.Config.ReplicaLagMessages > 0 {
			p.reviewISR(now)
		}
	}
	p.advance()
}

// advance moves the leader's high watermark as far as it may go.
func (p *Partition) advance() {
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

// Settled reports whether the batch can be acknowledged without [Receipt.Wait].
func (r *AppendResult) Settled() bool { return !r.flush && !r.replicas }

// Wait returns nil once the batch can be acknowledged. No error means that it is absent.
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
	if ready, err := r.lead.Answer(r.next, r.replicas, r.p.fault != nil); ready {
		return nil, err
	}
	return r.lead.nextMove(), nil
}
