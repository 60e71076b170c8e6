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
}

func (p *producer) Fields(c *wire.Codec) {
	wire.Int(c, &p.id)
	wire.Int(c, &p.epoch)
	wire.Int(c, &p.next)
	wire.Structs(c, &p.batches)
}

func (p *producer) nextSequence() int32 {
	if len(p.batches) == 0 {
		return 0
	}
	return (p.batches[len(p.batches)-1].lastSequence + 1) & math.MaxInt32 // sequences wrap to 0
}

// producers is the state of a log's idempotent producers. It depends on nothing but the log's
// batches, so a leader, a follower and a recovery all arrive at the same.
type producers map[int64]*producer

func (ps *producers) Fields(c *wire.Codec) {
	var list []producer
	for _, id := range slices.Sorted(maps.Keys(*ps)) {
		list = append(list, *(*ps)[id])
	}
	wire.Structs(c, &list)
	if c.Reading() && len(list) > 0 {
		*ps = make(producers, len(list))
		for _, p := range list {
			(*ps)[p.id] = &p
		}
	}
}

// check decides whether a leader may append b. For a retry it returns the original.
func (ps producers) check(b record.Batch) (original *sentBatch, err error) {
	p := ps[b.ProducerID()]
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
	if b.BaseSequence() != want {
		return nil, errcode.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.id, b.BaseSequence(), b.ProducerEpoch(), want)
	}
	return nil, nil
}

// note takes in a batch that is in the log. It refuses nothing.
func (ps *producers) note(b record.Batch) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := (*ps)[id]
	if p == nil {
		ps.makeRoom()
		p = &producer{id: id, batches: make([]sentBatch, 0, rememberedBatches)}
		(*ps)[id] = p
	}
	if b.ProducerEpoch() != p.epoch {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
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
	if *ps == nil {
		*ps = producers{}
	}
	if len(*ps) < maxProducers {
		return
	}
	ends := make([]record.Offset, 0, len(*ps))
	for _, p := range *ps {
		ends = append(ends, p.next)
	}
	slices.Sort(ends)
	maps.DeleteFunc(*ps, func(_ int64, p *producer) bool { return p.next < ends[len(ends)/2] })
}
