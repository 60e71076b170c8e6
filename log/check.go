package log

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

// freshFor is how long bytes are served unchecked after they were written. Consumers and followers that keep up
// then cost no copy, and what they read has seldom left the page cache.
const freshFor = 10 * time.Minute

// fresh is the end of a segment, from a position on, all of which this run has written or checked since a time.
type fresh struct {
	pos   int64
	since int64 // in Unix milliseconds
}

func (f fresh) expired(now int64) bool { return now-f.since > freshFor.Milliseconds() }

// Check verifies the batches that are not fresh, since many clients do not. It ends the range before a damaged
// batch, which may leave it empty, and then returns a [*DamageError]. The log stays online.
func (r *Range) Check() error {
	if r.fresh {
		return nil
	}
	r.log.store.readers.enter()
	defer r.log.store.readers.leave()
	sound := boundary{offset: r.first, pos: r.start}
	certain := sound
	err := r.Batches(func(b record.Batch) {
		afterGap := b.BaseOffset() != sound.offset
		certain = sound
		sound = sound.after(b)
		// No CRC covers an offset. If one has jumped ahead, it is the next batch that seems wrong.
		if !afterGap {
			certain = sound
		}
	})
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		r.end, r.next, r.followed = sound.pos, sound.offset, true
	} else if err != nil {
		return err
	}
	if certain == sound {
		return err
	}
	doubt := r.checkSuccessor()
	if doubt != nil {
		r.end, r.next = certain.pos, certain.offset
	}
	return cmp.Or(err, doubt)
}

// checkSuccessor returns a [*DamageError] if the batch after the range begins before the range ends. At a segment's
// end there is none, and the search has compared the last batch with that end.
func (r *Range) checkSuccessor() error {
	if !r.followed {
		return nil
	}
	successor := Range{log: r.log, file: r.file, nextCut: r.nextCut, start: r.end, end: r.end + record.HeaderSize}
	header := make(record.Batch, record.HeaderSize)
	if _, err := successor.ReadAt(header, 0); err != nil {
		return err
	}
	if err := checkOffsets(header, r.next); err != nil {
		return &DamageError{r.file.path, r.end, err}
	}
	return nil
}

// Batches checks each batch and shows it to f, which must not keep it.
func (r *Range) Batches(f func(record.Batch)) error {
	in := bufio.NewReaderSize(io.NewSectionReader(r, 0, int64(r.Len())), min(r.Len(), scanRead))
	var b record.Batch
	for pos, end := r.start, r.first; pos < r.end; pos, end = pos+int64(len(b)), b.NextOffset() {
		header, err := in.Peek(record.HeaderSize)
		if err != nil && r.end-pos >= record.HeaderSize {
			return err
		}
		if err != nil || record.Batch(header).Size() < record.HeaderSize || int64(record.Batch(header).Size()) > r.end-pos {
			return &DamageError{r.file.path, pos, record.ErrIncomplete}
		}
		size := record.Batch(header).Size()
		b = slices.Grow(b[:0], size)[:size]
		if _, err := io.ReadFull(in, b); err != nil {
			return err
		}
		if err := checkStored(b, end, record.NoEpoch); err != nil {
			return &DamageError{r.file.path, pos, err}
		}
		if b.NextOffset() > r.next {
			return &DamageError{r.file.path, pos, fmt.Errorf("a batch claims to end at offset %d, past %d", b.NextOffset(), r.next)}
		}
		// No CRC covers a leader epoch, and neither a follower nor a restore would take a wrong one.
		if want := r.epochs.below(b.BaseOffset() + 1).last(); want != record.NoEpoch && b.LeaderEpoch() != want {
			return &DamageError{r.file.path, pos, fmt.Errorf("a batch claims leader epoch %d among those of epoch %d", b.LeaderEpoch(), want)}
		}
		f(b)
	}
	return nil
}
