package log

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// rememberedBatches is how many requests an idempotent client keeps in flight.
	rememberedBatches = 5
	// maxProducers holds a partition's producer state to about 25 MiB. Past it, the half that wrote
	// longest ago is forgotten: their next batch is accepted at any sequence, as after expiry. Those with
	// an open transaction neither count nor are forgotten; the transaction timeout limits them.
	maxProducers = 100_000
	// retryWindow is how long clients retry a batch by default. No producer is forgotten within it.
	retryWindow = 2 * time.Minute
)

// sentBatch is what it takes to recognize a retry and answer it as before.
type sentBatch struct {
	firstSequence, lastSequence int32
	first, next                 record.Offset
	timestamp                   int64
}

func (b *sentBatch) Fields(c *wire.Codec) {
	wire.Int(c, &b.firstSequence)
	wire.Int(c, &b.lastSequence)
	wire.Int(c, &b.first)
	wire.Int(c, &b.next)
	wire.Int(c, &b.timestamp)
}

type producer struct {
	id      int64
	epoch   int16
	next    record.Offset // after its last batch of any kind
	batches []sentBatch   // its latest in this epoch, oldest first
	written int64         // when this node took in the last. The records' own times may be far off, or -1

	timestamp        int64         // the greatest in its last batch of any kind
	transaction      record.Offset // where its open transaction begins, or noOffset
	marker           record.Offset // its last, or noOffset
	coordinatorEpoch int32         // of that marker, or -1
}

func (p *producer) Fields(c *wire.Codec) {
	wire.Int(c, &p.id)
	wire.Int(c, &p.epoch)
	wire.Int(c, &p.next)
	wire.Structs(c, &p.batches)
	wire.Int(c, &p.written)
	wire.Int(c, &p.timestamp)
	wire.Int(c, &p.transaction)
	wire.Int(c, &p.marker)
	wire.Int(c, &p.coordinatorEpoch)
}

func (p *producer) open() bool { return p.transaction != noOffset }

// lastSent returns its latest batch in this epoch, or one that ends before sequence 0.
func (p *producer) lastSent() sentBatch {
	if len(p.batches) == 0 {
		return sentBatch{lastSequence: -1}
	}
	return p.batches[len(p.batches)-1]
}

func (p *producer) nextSequence() int32 {
	return (p.lastSent().lastSequence + 1) & math.MaxInt32 // sequences wrap to 0
}

// hasSequence is false for a marker, and for the offsets that a group's coordinator writes into a
// producer's transaction.
func hasSequence(b record.Batch) bool {
	return !b.Control() && (!b.Transactional() || b.BaseSequence() >= 0)
}

// producers is the state of a log's idempotent producers. Until they expire it follows from the log's
// batches, so a leader, a follower and a recovery all arrive at the same.
type producers struct {
	byID map[int64]*producer
	// gap is where the latest gap in the offsets ends. Below it, compaction may have taken the last
	// batches of an expired producer and left earlier ones.
	gap          record.Offset
	transactions transactions
	// crowdedUntil is the time before which there is no room for another producer, as last worked out.
	crowdedUntil int64
}

func (ps *producers) Fields(c *wire.Codec) {
	var list []producer
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		list = append(list, *ps.byID[id])
	}
	wire.Structs(c, &list)
	wire.Int(c, &ps.gap)
	wire.Structs(c, &ps.transactions.ended)
	wire.Int(c, &ps.transactions.settled)
	if c.Reading() && len(list) > 0 {
		ps.byID = make(map[int64]*producer, len(list))
		for _, p := range list {
			ps.byID[p.id] = &p
			if p.open() {
				ps.transactions.begin(p.transaction)
			}
		}
		slices.Sort(ps.transactions.open)
	}
}

// check decides whether a leader may append b. For a retry it returns the original. A producer that
// last wrote up to the cutoff may have expired on the replica from which this one copied.
func (ps *producers) check(b record.Batch, cutoff int64) (original *sentBatch, err error) {
	p := ps.byID[b.ProducerID()]
	if p == nil {
		// Any sequence will do: librdkafka treats a refusal as fatal.
		return nil, nil
	}
	if b.ProducerEpoch() < p.epoch {
		return nil, errcode.New(kerr.InvalidProducerEpoch,
			"producer %d sent epoch %d, but has already written with epoch %d", p.id, b.ProducerEpoch(), p.epoch)
	}
	if m, ok := b.Marker(); ok && m.CoordinatorEpoch < p.coordinatorEpoch {
		return nil, errcode.New(kerr.TransactionCoordinatorFenced,
			"a marker for producer %d comes from coordinator epoch %d, but its last came from %d", p.id, m.CoordinatorEpoch, p.coordinatorEpoch)
	}
	if !hasSequence(b) {
		return nil, nil
	}
	original, err = ps.checkSequence(p, b, cutoff)
	if original == nil && err == nil && p.open() && !b.Transactional() {
		return nil, errcode.New(kerr.InvalidTxnState,
			"producer %d sent a batch outside the transaction that it has open from offset %d: commit or abort that first", p.id, p.transaction)
	}
	return original, err
}

func (ps *producers) checkSequence(p *producer, b record.Batch, cutoff int64) (original *sentBatch, err error) {
	var want int32
	if b.ProducerEpoch() == p.epoch {
		for i := range p.batches {
			if sent := &p.batches[i]; sent.firstSequence == b.BaseSequence() && sent.lastSequence == b.LastSequence() {
				return sent, nil
			}
		}
		want = p.nextSequence()
	}
	if p.epoch == -1 {
		return nil, nil // Kafka holds a producer without an epoch to no order
	}
	outdated := p.lastSent().next < ps.gap && p.timestamp <= cutoff
	ahead := (b.BaseSequence()-want)&math.MaxInt32 < math.MaxInt32/2
	if b.BaseSequence() != want && (!outdated || !ahead) {
		return nil, errcode.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.id, b.BaseSequence(), b.ProducerEpoch(), want)
	}
	return nil, nil
}

// note takes in a batch that follows the given end of the log, and adds to the index what that makes
// of its segment. It refuses nothing.
func (ps *producers) note(b record.Batch, end record.Offset, now int64, ix *index) {
	if b.BaseOffset() > end {
		ps.gap = b.BaseOffset()
	}
	if id := b.ProducerID(); id >= 0 {
		p := ps.byID[id]
		if p == nil {
			ps.makeRoom()
			p = &producer{id: id, batches: make([]sentBatch, 0, rememberedBatches), transaction: noOffset, marker: noOffset, coordinatorEpoch: -1}
			ps.byID[id] = p
		}
		p.note(b, now)
		if b.Transactional() {
			ps.noteTransactional(p, b, ix)
		}
	}
	ix.decided = ps.transactions.decided(b.NextOffset())
}

func (p *producer) note(b record.Batch, now int64) {
	// After a break in the sequence the leader had forgotten the producer, which may use the old
	// sequences again for other records.
	if b.ProducerEpoch() != p.epoch || hasSequence(b) && b.BaseSequence() != p.nextSequence() {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
	p.written, p.next, p.timestamp = now, b.NextOffset(), b.MaxTimestamp()
	if !hasSequence(b) {
		return
	}
	if len(p.batches) == rememberedBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, sentBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.NextOffset(), b.MaxTimestamp()})
}

func (ps *producers) noteTransactional(p *producer, b record.Batch, ix *index) {
	if !b.Control() && !p.open() {
		p.transaction = b.BaseOffset()
		ps.transactions.begin(p.transaction)
	}
	m, ok := b.Marker()
	if !ok {
		return
	}
	p.marker, p.coordinatorEpoch = b.BaseOffset(), m.CoordinatorEpoch
	if !p.open() {
		return
	}
	ps.transactions.end(p.transaction, p.marker)
	if !m.Commit {
		ix.aborts = append(ix.aborts, abort{Aborted{p.id, p.transaction}, p.marker, ps.transactions.decided(b.NextOffset())})
	}
	p.transaction = noOffset
}

func (ps *producers) full() bool { return len(ps.byID)-len(ps.transactions.open) >= maxProducers }

// checkRoom refuses a new producer's batch while making room would forget one that may still send a retry.
func (ps *producers) checkRoom(b record.Batch, now int64) error {
	if !ps.full() || b.ProducerID() < 0 || !hasSequence(b) || ps.byID[b.ProducerID()] != nil {
		return nil
	}
	if now >= ps.crowdedUntil {
		times := make([]int64, 0, len(ps.byID))
		for _, p := range ps.byID {
			if !p.open() {
				times = append(times, p.written)
			}
		}
		slices.Sort(times)
		ps.crowdedUntil = times[len(times)/2] + retryWindow.Milliseconds()
	}
	if now >= ps.crowdedUntil {
		return nil
	}
	return errcode.New(kerr.NotEnoughReplicas,
		"the partition has %d producers, and half of them wrote in the last %v: send more records with each producer", maxProducers, retryWindow)
}

func (ps *producers) makeRoom() {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	if !ps.full() {
		return
	}
	ends := make([]record.Offset, 0, len(ps.byID))
	for _, p := range ps.byID {
		if !p.open() {
			ends = append(ends, p.next)
		}
	}
	slices.Sort(ends)
	ps.forget(func(p *producer) bool { return p.next < ends[len(ends)/2] })
}

// expire forgets the producers that have not written after the cutoff.
func (ps *producers) expire(cutoff int64) {
	ps.forget(func(p *producer) bool { return p.written <= cutoff })
	if len(ps.byID) == 0 {
		ps.byID = nil // an emptied map keeps its memory
	}
}

// forget spares those that have a transaction open.
func (ps *producers) forget(which func(*producer) bool) {
	maps.DeleteFunc(ps.byID, func(_ int64, p *producer) bool { return !p.open() && which(p) })
}
