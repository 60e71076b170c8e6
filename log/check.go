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

// freshFor is how long after being written bytes are served without a CRC check. Consumers and followers that keep up
// are therefore served without a copy, and the bytes that they read have seldom left the page cache.
const freshFor = 10 * time.Minute

// fresh describes the part of a segment that needs no CRC check: this process has written or checked every byte from
// pos on, and did so no earlier than since.
type fresh struct {
	pos   int64
	since int64 // in Unix milliseconds
}

func (f fresh) expired(now int64) bool { return now-f.since > freshFor.Milliseconds() }

// Check verifies the range's batches unless they are fresh, because many clients do not verify them. If it finds a
// damaged batch, it shortens the range to end before that batch, which may leave the range empty, and returns a
// [*DamageError]. The log stays online.
func (r *Range) Check() error {
	if r.fresh {
		return nil
	}
	r.log.manager.readers.enter()
	defer r.log.manager.readers.leave()
	intact := boundary{offset: r.first, pos: r.start}
	certain := intact
	err := r.Batches(func(b record.Batch) {
		afterGap := b.BaseOffset() != intact.offset
		certain = intact
		intact = intact.after(b)
		// The CRC does not cover the base offset. If that is too high, the error only shows at the next batch, so a
		// batch after a gap is not certain until the next one has been checked.
		if !afterGap {
			certain = intact
		}
	})
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		r.end, r.next, r.followed = intact.pos, intact.offset, true
	} else if err != nil {
		return err
	}
	if certain == intact {
		return err
	}
	successorErr := r.checkSuccessor()
	if successorErr != nil {
		r.end, r.next = certain.pos, certain.offset
	}
	return cmp.Or(err, successorErr)
}

// checkSuccessor returns a [*DamageError] if the batch after the range has a base offset below the range's end. The
// last batch of a segment has no successor, but seek has already compared it with the segment's end offset.
func (r *Range) checkSuccessor() error {
	if !r.followed {
		return nil
	}
	successor := Range{log: r.log, file: r.file, nextTruncation: r.nextTruncation, start: r.end, end: r.end + record.HeaderSize}
	header := make(record.Batch, record.HeaderSize)
	if _, err := successor.ReadAt(header, 0); err != nil {
		return err
	}
	if err := checkOffsets(header, r.next); err != nil {
		return &DamageError{r.file.path, r.end, err}
	}
	return nil
}

// Batches verifies each batch and passes it to f, which must not retain it.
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
		// The CRC does not cover the leader epoch, and a follower or a restore would reject a batch with a wrong one.
		if want := r.epochs.below(b.BaseOffset() + 1).last(); want != record.NoEpoch && b.LeaderEpoch() != want {
			return &DamageError{r.file.path, pos,
				fmt.Errorf("a batch claims leader epoch %d among those of epoch %d", b.LeaderEpoch(), want)}
		}
		f(b)
	}
	return nil
}
