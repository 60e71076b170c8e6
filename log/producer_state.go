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
	// retainedBatches is how many batches are remembered per producer. An idempotent client has at most that many in
	// flight.
	retainedBatches = 5
	// maxProducers limits a partition's producer state to about 25 MiB. At the limit, the half of the producers that
	// wrote longest ago is removed, and their next batch is accepted at any sequence, as after expiry. Producers with
	// an open transaction are neither counted nor removed, because the transaction timeout limits them.
	maxProducers = 100_000
	// retryWindow is how long clients retry a batch by default. A leader does not make room by removing a producer that
	// wrote within this time.
	retryWindow = 2 * time.Minute
)

// batchMetadata is what is needed to recognize a retried batch and to answer it as the original was answered.
type batchMetadata struct {
	firstSequence, lastSequence int32
	first, next                 record.Offset
	timestamp                   int64
}

func (b *batchMetadata) Fields(c *wire.Codec) {
	wire.Int(c, &b.firstSequence)
	wire.Int(c, &b.lastSequence)
	wire.Int(c, &b.first)
	wire.Int(c, &b.next)
	wire.Int(c, &b.timestamp)
}

// producerEntry is the state of one producer, like Kafka's ProducerStateEntry.
type producerEntry struct {
	id        int64
	epoch     int16
	next      record.Offset   // the offset after its last batch or marker
	batches   []batchMetadata // its latest batches in this epoch, oldest first
	lastWrite int64           // when this node applied its last batch; the records' own timestamps may be far off, or -1

	timestamp        int64         // the maximum timestamp of its last batch or marker
	txnFirstOffset   record.Offset // where its open transaction begins, or noOffset
	lastMarker       record.Offset // the offset of its last marker, or noOffset
	coordinatorEpoch int32         // of that marker, or -1
}

func (p *producerEntry) Fields(c *wire.Codec) {
	wire.Int(c, &p.id)
	wire.Int(c, &p.epoch)
	wire.Int(c, &p.next)
	wire.Structs(c, &p.batches)
	wire.Int(c, &p.lastWrite)
	wire.Int(c, &p.timestamp)
	wire.Int(c, &p.txnFirstOffset)
	wire.Int(c, &p.lastMarker)
	wire.Int(c, &p.coordinatorEpoch)
}

func (p *producerEntry) inTransaction() bool { return p.txnFirstOffset != noOffset }

// lastBatch returns the producer's latest batch in this epoch. If there is none, the result has a last sequence of -1.
func (p *producerEntry) lastBatch() batchMetadata {
	if len(p.batches) == 0 {
		return batchMetadata{lastSequence: -1}
	}
	return p.batches[len(p.batches)-1]
}

func (p *producerEntry) nextSequence() int32 {
	return (p.lastBatch().lastSequence + 1) & math.MaxInt32 // sequences wrap to 0
}

// hasSequence reports whether a batch has a sequence number to check. Markers have none, and neither do the offset
// commits that a group coordinator writes into a producer's transaction.
func hasSequence(b record.Batch) bool {
	return !b.Control() && (!b.Transactional() || b.BaseSequence() >= 0)
}

// producerState is the state of a log's idempotent producers. Apart from expiry it depends only on the log's batches,
// so a leader, a follower and recovery all compute the same state.
type producerState struct {
	byID map[int64]*producerEntry
	// gap is the end of the latest gap in the log's offsets. Below it, compaction may have removed the last batches of
	// an expired producer and left earlier ones.
	gap          record.Offset
	transactions transactions
	// fullUntil caches the result of checkRoom: before this time there is no room for another producer.
	fullUntil int64
}

func (ps *producerState) Fields(c *wire.Codec) {
	var list []producerEntry
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		list = append(list, *ps.byID[id])
	}
	wire.Structs(c, &list)
	wire.Int(c, &ps.gap)
	wire.Structs(c, &ps.transactions.unreplicated)
	wire.Int(c, &ps.transactions.replicatedEnd)
	if c.Reading() && len(list) > 0 {
		ps.byID = make(map[int64]*producerEntry, len(list))
		for _, p := range list {
			ps.byID[p.id] = &p
			if p.inTransaction() {
				ps.transactions.begin(p.txnFirstOffset)
			}
		}
		slices.Sort(ps.transactions.ongoing)
	}
}

// check decides whether a leader may append b. If b is a retry, it returns the original batch. A producer whose last
// timestamp is at or before cutoff may have expired on the replica that this one copied from, and lost batches to
// compaction there, so it may skip sequence numbers.
func (ps *producerState) check(b record.Batch, cutoff int64) (original *batchMetadata, err error) {
	p := ps.byID[b.ProducerID()]
	if p == nil {
		// An unknown producer may begin at any sequence, because librdkafka treats a rejection as fatal.
		return nil, nil
	}
	if b.ProducerEpoch() < p.epoch {
		return nil, errcode.New(kerr.InvalidProducerEpoch,
			"producer %d sent epoch %d, but has already written with epoch %d", p.id, b.ProducerEpoch(), p.epoch)
	}
	if m, ok := b.Marker(); ok && m.CoordinatorEpoch < p.coordinatorEpoch {
		return nil, errcode.New(kerr.TransactionCoordinatorFenced,
			"a marker for producer %d comes from coordinator epoch %d, but its last came from %d",
			p.id, m.CoordinatorEpoch, p.coordinatorEpoch)
	}
	if !hasSequence(b) {
		return nil, nil
	}
	original, err = ps.checkSequence(p, b, cutoff)
	if original == nil && err == nil && p.inTransaction() && !b.Transactional() {
		return nil, errcode.New(kerr.InvalidTxnState,
			"producer %d sent a batch outside the transaction that it has open from offset %d: commit or abort that first",
			p.id, p.txnFirstOffset)
	}
	return original, err
}

func (ps *producerState) checkSequence(p *producerEntry, b record.Batch, cutoff int64) (original *batchMetadata, err error) {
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
		return nil, nil // Kafka does not check the sequence of a producer without an epoch
	}
	outdated := p.lastBatch().next < ps.gap && p.timestamp <= cutoff
	ahead := (b.BaseSequence()-want)&math.MaxInt32 < math.MaxInt32/2
	if b.BaseSequence() != want && (!outdated || !ahead) {
		return nil, errcode.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.id, b.BaseSequence(), b.ProducerEpoch(), want)
	}
	return nil, nil
}

// update applies a batch that follows the given log end offset, and adds any transaction that it aborts to the
// segment's index. It does not validate the batch.
func (ps *producerState) update(b record.Batch, end record.Offset, now int64, ix *index) {
	if b.BaseOffset() > end {
		ps.gap = b.BaseOffset()
	}
	if id := b.ProducerID(); id >= 0 {
		p := ps.byID[id]
		if p == nil {
			ps.makeRoom()
			p = &producerEntry{
				id: id, batches: make([]batchMetadata, 0, retainedBatches),
				txnFirstOffset: noOffset, lastMarker: noOffset, coordinatorEpoch: -1,
			}
			ps.byID[id] = p
		}
		p.update(b, now)
		if b.Transactional() {
			ps.updateTransaction(p, b, ix)
		}
	}
	ix.firstUndecided = ps.transactions.firstUndecided(b.NextOffset())
}

func (p *producerEntry) update(b record.Batch, now int64) {
	// A break in the sequence means that the leader had forgotten the producer. The producer may then reuse the old
	// sequence numbers for other records, so the remembered batches are dropped.
	if b.ProducerEpoch() != p.epoch || hasSequence(b) && b.BaseSequence() != p.nextSequence() {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
	p.lastWrite, p.next, p.timestamp = now, b.NextOffset(), b.MaxTimestamp()
	if !hasSequence(b) {
		return
	}
	if len(p.batches) == retainedBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, batchMetadata{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.NextOffset(), b.MaxTimestamp()})
}

func (ps *producerState) updateTransaction(p *producerEntry, b record.Batch, ix *index) {
	if !b.Control() && !p.inTransaction() {
		p.txnFirstOffset = b.BaseOffset()
		ps.transactions.begin(p.txnFirstOffset)
	}
	m, ok := b.Marker()
	if !ok {
		return
	}
	p.lastMarker, p.coordinatorEpoch = b.BaseOffset(), m.CoordinatorEpoch
	if !p.inTransaction() {
		return
	}
	ps.transactions.complete(p.txnFirstOffset, p.lastMarker)
	if !m.Commit {
		ix.aborts = append(ix.aborts, abortEntry{
			AbortedTxn:     AbortedTxn{p.id, p.txnFirstOffset},
			marker:         p.lastMarker,
			firstUndecided: ps.transactions.firstUndecided(b.NextOffset()),
		})
	}
	p.txnFirstOffset = noOffset
}

func (ps *producerState) full() bool {
	return len(ps.byID)-len(ps.transactions.ongoing) >= maxProducers
}

// checkRoom rejects a new producer's batch if making room for it would remove a producer that may still send a retry.
func (ps *producerState) checkRoom(b record.Batch, now int64) error {
	if !ps.full() || b.ProducerID() < 0 || !hasSequence(b) || ps.byID[b.ProducerID()] != nil {
		return nil
	}
	if now >= ps.fullUntil {
		times := make([]int64, 0, len(ps.byID))
		for _, p := range ps.byID {
			if !p.inTransaction() {
				times = append(times, p.lastWrite)
			}
		}
		slices.Sort(times)
		ps.fullUntil = times[len(times)/2] + retryWindow.Milliseconds()
	}
	if now >= ps.fullUntil {
		return nil
	}
	return errcode.New(kerr.NotEnoughReplicas,
		"the partition has %d producers, and half of them wrote in the last %v: send more records with each producer",
		maxProducers, retryWindow)
}

func (ps *producerState) makeRoom() {
	if ps.byID == nil {
		ps.byID = map[int64]*producerEntry{}
	}
	if !ps.full() {
		return
	}
	ends := make([]record.Offset, 0, len(ps.byID))
	for _, p := range ps.byID {
		if !p.inTransaction() {
			ends = append(ends, p.next)
		}
	}
	slices.Sort(ends)
	ps.removeIf(func(p *producerEntry) bool { return p.next < ends[len(ends)/2] })
}

// expire removes the producers that have not written after the cutoff.
func (ps *producerState) expire(cutoff int64) {
	ps.removeIf(func(p *producerEntry) bool { return p.lastWrite <= cutoff })
	if len(ps.byID) == 0 {
		ps.byID = nil // an emptied map keeps its memory
	}
}

// removeIf removes the producers that match, except those that have a transaction open.
func (ps *producerState) removeIf(which func(*producerEntry) bool) {
	maps.DeleteFunc(ps.byID, func(_ int64, p *producerEntry) bool { return !p.inTransaction() && which(p) })
}
