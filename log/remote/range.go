package remote

import (
	"bytes"
	"syscall"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A Range is whole batches in the cache, where they stay until Release. It is empty if the first batch exceeds the limit.
type Range struct {
	reader     *Reader
	page       *page
	data       []byte
	from, next record.Offset
	aborts     log.Aborts
}

// cut picks the batches out of the block.
func (r *Range) cut(from record.Offset, maxBytes int, atLeastOne bool) {
	rest := record.Batch(r.page.data)
	for rest.NextOffset() <= from {
		rest = rest[rest.Size():]
	}
	size := 0
	for size < len(rest) && (size+rest[size:].Size() <= maxBytes || size == 0 && atLeastOne) {
		r.next = rest[size:].NextOffset()
		size += rest[size:].Size()
	}
	r.from, r.data = from, rest[:size]
}

// Len returns the range's size in bytes.
func (r *Range) Len() int { return len(r.data) }

// Next returns the offset after the range's last batch.
func (r *Range) Next() record.Offset { return r.next }

// Aborted lists the aborted transactions among the batches, as [log.Log.Aborted] does.
func (r *Range) Aborted() []log.AbortedTxn { return r.aborts.Within(r.from, r.next) }

// Bytes returns the batches, which are valid until Release.
func (r *Range) Bytes() []byte { return r.data }

// ReadAt copies from the range as an [io.ReaderAt] does.
func (r *Range) ReadAt(p []byte, off int64) (int, error) {
	return bytes.NewReader(r.data).ReadAt(p, off)
}

// File says that the range is in no file.
func (*Range) File() (f syscall.Conn, offset int64, ok bool) { return nil, 0, false }

// Release ends the range's use. Calling it again does nothing.
func (r *Range) Release() {
	if len(r.data) > 0 {
		r.data = nil
		r.reader.freeRoom(func() { r.page.users-- })
	}
}
