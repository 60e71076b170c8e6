package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// breakStore makes the object store fail in some way for a while.
func (s *simulation) breakStore() {
	d := between(s.rand, 2*longestFault)
	f := pick(s.rand,
		StoreFault{FailEvery: 1}, StoreFault{FailEvery: 3}, StoreFault{Garble: true},
		StoreFault{Delay: between(s.rand, 3*time.Second)}, StoreFault{Delay: between(s.rand, 3*time.Second)}, StoreFault{Delay: time.Hour},
		StoreFault{FailEvery: pick[int64](s.rand, 1, 4), Anyway: true, Late: between(s.rand, longestFault)})
	s.History.Add("the store suffers %+v for %v", f, d.Round(tick))
	s.Store.Suffer(f)
	s.after(d, func() { s.Store.Suffer(StoreFault{}) })
}

// objectsOf names what the metadata says that the store has of a partition.
func objectsOf(image *metadata.Image, id metadata.PartitionID) (names []string) {
	for seg := range image.Topic(id.Topic).Tier(id.Index).From(0) {
		names = append(names, image.Stored(id).Objects(seg.Key)...)
	}
	return names
}

// tieredBatches returns the batches of a partition's tier, all of whose objects must exist.
func (s *simulation) tieredBatches(id metadata.PartitionID) (batches []record.Batch, err error) {
	for i, name := range objectsOf(s.Metadata(), id) {
		body, err := s.Store.Get(context.Background(), name, 0, objstore.ToEnd)
		if err != nil {
			return nil, fmt.Errorf("the tier has lost an object: %w", err)
		}
		body.Close()
		if i%3 > 0 { // the first of each three has the batches
			continue
		}
		if s.checked.tiered[name] == nil {
			data, err := s.Store.Read(name)
			for len(data) > 0 && err == nil {
				var b record.Batch
				b, data, err = record.Split(data)
				s.checked.tiered[name] = append(s.checked.tiered[name], b)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		batches = append(batches, s.checked.tiered[name]...)
	}
	return batches, nil
}

// reread is a new read_committed consumer of all that the pipeline has read and written.
type reread struct {
	*pipeline
	client *kgo.Client
	// next is the offset after those read of each input partition, and copies counts the output.
	next   map[int32]int
	copies int
}

func (p *pipeline) startRereading() *reread {
	return &reread{pipeline: p, next: map[int32]int{}, client: newClient(p, append(impatient(),
		kgo.ConsumeTopics(p.input.name, outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second),
		kgo.FetchMaxPartitionBytes(700), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))...)}
}

func (r *reread) check(rec *kgo.Record) {
	if rec.Topic == outputTopic {
		r.copies++
		r.model.reread(parseCopied(rec))
		return
	}
	l, n := r.input.models[rec.Partition], number(rec.Value)
	if deletable, _, _ := l.promises(); int(rec.Offset) != n || n > max(r.next[rec.Partition], deletable) {
		l.fail("reading again, record %d at offset %d came when %d was next", n, rec.Offset, r.next[rec.Partition])
	}
	r.next[rec.Partition] = n + 1
}

// keepRereading has consumers at old offsets while faults are injected.
func (p *pipeline) keepRereading(ctx context.Context) {
	for ctx.Err() == nil {
		r := p.startRereading()
		round, cancel := context.WithTimeout(ctx, 5*time.Second)
		for round.Err() == nil {
			r.client.PollFetches(round).EachRecord(r.check)
			time.Sleep(tick)
		}
		cancel()
		r.client.Close()
	}
}

// checkFinalTier checks that a new consumer finds all, that the backlog drains, and that the store ends up
// with the committed segments, the cluster's one claim, and nothing else.
func (s *simulation) checkFinalTier() {
	s.T.Helper()
	r := s.pipeline.startRereading()
	defer r.client.Close()
	s.until("a new consumer has read all again", func() error {
		r.client.PollFetches(nil).EachRecord(r.check) //nolint:staticcheck // a nil context asks for what has come
		want := 0
		for i, l := range r.input.models {
			from, to, _ := l.promises()
			want += to * outputPartitions
			if from < to && r.next[int32(i)] != to {
				return fmt.Errorf("%s has been read to %d of %d", l.name, r.next[int32(i)], to)
			}
		}
		if r.copies != want {
			return fmt.Errorf("%d of %d copies have been read", r.copies, want)
		}
		return nil
	})
	s.must(s.pipeline.model.check())

	s.Store.late.Wait()
	_ = s.Brokers()[0].Stop() // so that another takes over the sweeping, and sweeps at once
	s.until("the store has the committed segments alone, and no disk has more than its share", func() error {
		var want []string
		image := s.Metadata()
		for p := range image.Partitions() {
			want = append(want, objectsOf(image, p.ID)...)
			t := image.Topic(p.ID.Topic)
			for _, id := range p.ISR {
				// Up to 1,000 bytes are retained, in segments of up to 2,000, and the active one comes on top.
				if size := s.bytesOn(s.Node(id), t.Name, p.ID); t.Tiered() && size > 7000 {
					return fmt.Errorf("broker %d still has %d bytes of %s", id, size, t.Describe(p.ID.Index))
				}
			}
		}
		// Nothing shows whose a failed upload of format 1 was, so it stays.
		got := slices.DeleteFunc(s.Store.Names(), func(name string) bool {
			_, key, _ := remote.ParseName(name)
			return s.OldRelease && key.Owner == remote.NoOwner && !slices.Contains(want, name)
		})
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("the store has %v, want %v", got, want)
		}
		if claims := s.Store.Claims(); len(claims) != 1 || claims[0].Owner != image.TierOwner.ID || claims[0].Tentative {
			return fmt.Errorf("the store has the claims %+v, want one of owner %d", claims, image.TierOwner.ID)
		}
		return nil
	})
}

func (s *simulation) bytesOn(m *Machine, topic string, id metadata.PartitionID) (size int) {
	batches, err := s.batches(m, topic, id)
	s.must(err)
	for _, b := range batches {
		size += len(b)
	}
	return size
}
