package record

import (
	"encoding/binary"
	"io"
	"math"
)

// Key is what compaction needs to know of a record. Bytes is nil for a null key, and valid only
// during the call that it is passed to.
type Key struct {
	Offset    Offset
	Bytes     []byte
	Tombstone bool // the value is null
}

// Filter says how compaction rewrites a batch.
type Filter struct {
	// Keep may be asked twice about a record, and must answer alike.
	Keep func(Key) bool
	// Horizon, if positive, becomes the delete horizon of a batch that keeps a tombstone and has none.
	// A marker counts as a tombstone if Horizon is positive, and otherwise loses its horizon.
	Horizon int64
	// Renew makes a positive Horizon replace the horizon that a batch has already.
	Renew bool
	// Level is for the batch's own codec; 0 is that codec's default.
	Level int
}

// EachKey is Each for keys alone.
func (c *Codecs) EachKey(b Batch, f func(Key) bool) error {
	return c.eachBody(b, func(s summary, body []byte) bool { return f(b.keyOf(s, body)) })
}

func (b Batch) keyOf(s summary, body []byte) Key {
	key, i := field(body, keyAt(body))
	valueSize, _ := varint(body, i, varintBytes)
	return Key{b.BaseOffset() + Offset(s.offsetDelta), key, valueSize < 0}
}

// Filter returns b with only the records to keep, which may be none. Offsets, times, sequences and
// the codec stay as they are. If nothing changes it returns b itself, and otherwise a copy.
func (c *Codecs) Filter(b Batch, f Filter) (filtered Batch, changed bool, err error) {
	var count int32
	var tombstones bool
	base, greatest := b.BaseTimestamp(), int64(noTimestamp)
	err = c.eachBody(b, func(s summary, body []byte) bool {
		if key := b.keyOf(s, body); f.Keep(key) {
			count++
			if count == 1 {
				base = b.BaseTimestamp() + s.timestampDelta
			}
			_, timestamp := b.resolve(s)
			greatest, tombstones = max(greatest, timestamp), tombstones || key.Tombstone
		}
		return true
	})
	if err != nil {
		return nil, false, err
	}
	if b.Control() {
		tombstones = count > 0 && f.Horizon > 0
	}
	horizon, had := b.DeleteHorizon()
	renewed := had && f.Renew && f.Horizon > 0 && f.Horizon != horizon
	if !had || renewed {
		horizon = f.Horizon
	}
	has := tombstones && (had || horizon > 0)
	if count == b.Count() && has == had && !renewed {
		return b, false, nil
	}

	filtered = append(Batch(nil), b[:HeaderSize]...)
	filtered[flagsAt] &^= flagDeleteHorizon
	filtered.putInt32(countAt, count)
	if count == 0 { // As in Kafka, an empty batch is a bare header that keeps its greatest time.
		filtered.setCodec(None)
		filtered.putInt64(baseTimestampAt, noTimestamp)
		filtered.seal()
		return filtered, true, nil
	}
	if has {
		filtered[flagsAt] |= flagDeleteHorizon
		base = horizon
	}
	filtered.putInt64(baseTimestampAt, base)
	filtered.putInt64(maxTimestampAt, greatest)
	filtered, err = c.encode(Compression{b.Codec(), f.Level}, filtered, math.MaxInt32, func(w io.Writer) error {
		return c.writeKept(w, b, base, f.Keep)
	})
	if err != nil {
		return nil, false, err
	}
	filtered.seal()
	return filtered, true, nil
}

// writeKept writes the records to keep, with their times made relative to a new base.
func (c *Codecs) writeKept(w io.Writer, b Batch, base int64, keep func(Key) bool) error {
	var delta, head []byte
	var writeErr error
	err := c.eachBody(b, func(s summary, body []byte) bool {
		if !keep(b.keyOf(s, body)) {
			return true
		}
		_, rest := varint(body, 1, varlongBytes)
		delta = binary.AppendVarint(delta[:0], b.BaseTimestamp()+s.timestampDelta-base)
		head = binary.AppendVarint(head[:0], int64(1+len(delta)+len(body)-rest))
		head = append(append(head, body[0]), delta...)
		_, writeErr = w.Write(head)
		if writeErr == nil {
			_, writeErr = w.Write(body[rest:])
		}
		return writeErr == nil
	})
	if err != nil {
		return err
	}
	return writeErr
}
