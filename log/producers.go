package log

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/wire"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// rememberedBatches is how many requests an idempotent client keeps in flight.
	rememberedBatches = 5
	// maxProducers holds a partition's producer state to about 25 MiB. Past it, the half that wrote
	// longest ago is forgotten: their next batch is accepted at any sequence, as after expiry.
	maxProducers = 100_000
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
}

func (p *producer) Fields(c *wire.Codec) {
	wire.Int(c, &p.id)
	wire.Int(c, &p.epoch)
	wire.Int(c, &p.next)
	wire.Structs(c, &p.batches)
	wire.Int(c, &p.written)
}

func (p *producer) nextSequence() int32 {
	if len(p.batches) == 0 {
		return 0
	}
	return (p.batches[len(p.batches)-1].lastSequence + 1) & math.MaxInt32 // sequences wrap to 0
}

// producers is the state of a log's idempotent producers. Until they expire it follows from the log's
// batches, so a leader, a follower and a recovery all arrive at the same.
type producers struct {
	byID map[int64]*producer
	// gap is where the latest gap in the offsets ends. Below it, compaction may have taken the last
	// batches of an expired producer and left earlier ones.
	gap record.Offset
}

func (ps *producers) Fields(c *wire.Codec) {
	var list []producer
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		list = append(list, *ps.byID[id])
	}
	wire.Structs(c, &list)
	wire.Int(c, &ps.gap)
	if c.Reading() && len(list) > 0 {
		ps.byID = make(map[int64]*producer, len(list))
		for _, p := range list {
			ps.byID[p.id] = &p
		}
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
	var want int32
	switch {
	case b.ProducerEpoch() < p.epoch:
		return nil, errcode.New(kerr.InvalidProducerEpoch,
			"producer %d sent epoch %d, but has already written with epoch %d", p.id, b.ProducerEpoch(), p.epoch)
	case b.Control():
		return nil, nil
	case b.ProducerEpoch() == p.epoch:
		for i := range p.batches {
			if sent := &p.batches[i]; sent.firstSequence == b.BaseSequence() && sent.lastSequence == b.LastSequence() {
				return sent, nil
			}
		}
		want = p.nextSequence()
	}
	outdated := p.next < ps.gap && len(p.batches) > 0 && p.batches[len(p.batches)-1].timestamp <= cutoff
	ahead := (b.BaseSequence()-want)&math.MaxInt32 < math.MaxInt32/2
	if b.BaseSequence() != want && (!outdated || !ahead) {
		return nil, errcode.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.id, b.BaseSequence(), b.ProducerEpoch(), want)
	}
	return nil, nil
}

// note takes in a batch that follows the given end of the log. It refuses nothing.
func (ps *producers) note(b record.Batch, end record.Offset, now int64) {
	if b.BaseOffset() > end {
		ps.gap = b.BaseOffset()
	}
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := ps.byID[id]
	if p == nil {
		ps.makeRoom()
		p = &producer{id: id, batches: make([]sentBatch, 0, rememberedBatches)}
		ps.byID[id] = p
	}
	// After a break in the sequence the leader had forgotten the producer, which may use the old
	// sequences again for other records.
	if b.ProducerEpoch() != p.epoch || !b.Control() && b.BaseSequence() != p.nextSequence() {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
	p.written = now
	p.next = b.NextOffset()
	if b.Control() { // a marker has no sequence
		return
	}
	if len(p.batches) == rememberedBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, sentBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.NextOffset(), b.MaxTimestamp()})
}

func (ps *producers) makeRoom() {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	if len(ps.byID) < maxProducers {
		return
	}
	ends := make([]record.Offset, 0, len(ps.byID))
	for _, p := range ps.byID {
		ends = append(ends, p.next)
	}
	slices.Sort(ends)
	ps.forget(func(p *producer) bool { return p.next < ends[len(ends)/2] })
}

// expire forgets the producers that have not written after the cutoff.
func (ps *producers) expire(cutoff int64) {
	if ps.forget(func(p *producer) bool { return p.written <= cutoff }); len(ps.byID) == 0 {
		ps.byID = nil // an emptied map keeps its memory
	}
}

func (ps *producers) forget(which func(*producer) bool) {
	maps.DeleteFunc(ps.byID, func(_ int64, p *producer) bool { return which(p) })
}
