package replica

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// headerChunk is how much is read at a time to find the batches' headers. Small batches then share a system call.
const headerChunk = 4 << 10

// Records are batches that a [Reader] has read. Either [Records.Send] or [Records.Release] must end their use.
type Records struct {
	// Batches are in order, and there is at least one.
	Batches []BatchInfo

	partition *Partition
	region    protocol.Region
}

// BatchInfo describes one batch of [Records].
type BatchInfo struct {
	First, Last record.Offset
	// Aborted is set for the records of an aborted transaction, if the reader reads as read_committed does.
	Aborted bool

	start, end             int // its place in the region
	producerID             int64
	transactional, control bool
}

// list finds the batches that cover count offsets from one on. It stops at a header that is damaged.
func (r *Records) list(from record.Offset, count int64) error {
	size, buffer := r.region.Len(), make([]byte, min(headerChunk, r.region.Len()))
	var rest []byte // what has been read from pos on
	for pos := 0; size-pos >= record.HeaderSize; {
		if len(rest) < record.HeaderSize {
			rest = buffer[:min(len(buffer), size-pos)]
			if _, err := r.region.ReadAt(rest, int64(pos)); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
		}
		b := record.Batch(rest)
		if b.Size() < record.HeaderSize || b.Size() > size-pos {
			return nil
		}
		r.Batches = append(r.Batches, BatchInfo{
			First: b.BaseOffset(), Last: b.LastOffset(), start: pos, end: pos + b.Size(),
			producerID: b.ProducerID(), transactional: b.Transactional(), control: b.Control(),
		})
		if int64(b.NextOffset()-max(from, r.Batches[0].First)) >= count {
			return nil
		}
		pos, rest = pos+b.Size(), rest[min(b.Size(), len(rest)):]
	}
	return nil
}

// check verifies the listed batches, which are on disk, and leaves out those from the first damaged one on.
func (r *Records) check(l *log.Log, onDisk *log.Range) error {
	if n := len(r.Batches); n > 0 {
		onDisk.Shorten(r.Batches[n-1].end, r.Batches[n-1].Last+1)
	}
	err := r.partition.checkRecords(l, onDisk)
	r.Batches = slices.DeleteFunc(r.Batches, func(b BatchInfo) bool { return b.end > onDisk.Len() })
	return err
}

// markAborted does what a read_committed consumer does with the aborted transactions of a fetch.
func (r *Records) markAborted(aborted []log.AbortedTxn) {
	if len(aborted) == 0 {
		return
	}
	aborted = slices.SortedFunc(slices.Values(aborted), func(a, b log.AbortedTxn) int { return cmp.Compare(a.First, b.First) })
	aborting := map[int64]bool{}
	for i := range r.Batches {
		b := &r.Batches[i]
		for ; len(aborted) > 0 && aborted[0].First <= b.Last; aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if b.control {
			delete(aborting, b.producerID)
		}
		b.Aborted = b.transactional && aborting[b.producerID]
	}
}

// Release gives the records up.
func (r *Records) Release() { r.region.Release() }

// Each calls f with a copy of each batch, until it returns false.
func (r *Records) Each(f func(record.Batch) bool) error {
	for _, info := range r.Batches {
		b := make(record.Batch, info.end-info.start)
		if _, err := r.region.ReadAt(b, int64(info.start)); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !f(b) {
			break
		}
	}
	return nil
}

// Send returns the batches that have offsets from first to last, which may be none, and counts them as sent to a consumer.
// The caller must release the region.
func (r *Records) Send(first, last record.Offset) protocol.Region {
	kept := slices.DeleteFunc(r.Batches, func(b BatchInfo) bool { return b.Last < first || b.First > last })
	part := regionPart{whole: r.region}
	if len(kept) > 0 {
		part.start, part.end = kept[0].start, kept[len(kept)-1].end
	}
	r.partition.count(bytesOut, part.Len())
	if cached, ok := r.region.(interface{ Bytes() []byte }); ok {
		return cachedPart{part, cached.Bytes()[part.start:part.end]}
	}
	return part
}

// regionPart is some of the bytes of a region.
type regionPart struct {
	whole      protocol.Region
	start, end int
}

func (p regionPart) Len() int { return p.end - p.start }
func (p regionPart) Release() { p.whole.Release() }

func (p regionPart) ReadAt(b []byte, off int64) (int, error) {
	return io.NewSectionReader(p.whole, int64(p.start), int64(p.Len())).ReadAt(b, off)
}

func (p regionPart) File() (syscall.Conn, int64, bool) {
	f, offset, ok := p.whole.File()
	return f, offset + int64(p.start), ok
}

// cachedPart is a regionPart that is in the tier's cache.
type cachedPart struct {
	regionPart
	bytes []byte
}

func (p cachedPart) Bytes() []byte { return p.bytes }
