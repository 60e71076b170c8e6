// Package record reads, checks and builds Kafka's record batches (format 2).
//
// A batch is checked once, when it is produced, and is then stored and served as the same bytes.
// Checking allocates nothing, and decompresses through a bounded window.
//
// It is part of the broker's insides and may change in any release.
package record

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Offset is a record's position in its partition.
type Offset int64

// Epoch is a partition's leader epoch.
type Epoch int32

// NoEpoch stands for an unknown leader epoch.
const NoEpoch Epoch = -1

// Where the header's fields start. All are big-endian.
const (
	baseOffsetAt    = 0
	lengthAt        = 8 // counts what follows it
	leaderEpochAt   = 12
	magicAt         = 16
	crcAt           = 17 // CRC-32C of what follows it
	attributesAt    = 21
	lastDeltaAt     = 23
	baseTimestampAt = 27
	maxTimestampAt  = 35
	producerIDAt    = 43
	producerEpochAt = 51
	baseSequenceAt  = 53
	countAt         = 57

	// HeaderSize is the number of bytes in a batch before its records.
	HeaderSize = 61
)

// The bits of the attributes' low byte.
const (
	flagsAt = attributesAt + 1

	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
	flagDeleteHorizon = 0x40
)

const (
	magic       = 2
	noTimestamp = -1
)

// ErrIncomplete means that the bytes end inside a batch.
var ErrIncomplete = errors.New("the record batch is cut off")

// Batch is one record batch in its wire encoding. All methods but Verify and Marker need only the
// first [HeaderSize] bytes.
type Batch []byte

// Split returns the first batch in b and what follows it. It looks at the length alone, and fails
// with [ErrIncomplete], or with CORRUPT_MESSAGE if no batch can have that length.
func Split(b []byte) (first Batch, rest []byte, err error) {
	if len(b) < leaderEpochAt {
		return nil, b, ErrIncomplete
	}
	size := Batch(b).Size()
	if size < HeaderSize || size > math.MaxInt32 {
		return nil, b, errcode.New(kerr.CorruptMessage, "a record batch cannot have %d bytes", size)
	}
	if size > len(b) {
		return nil, b, ErrIncomplete
	}
	return Batch(b[:size:size]), b[size:], nil
}

// Verify fails with CORRUPT_MESSAGE unless b is exactly one batch of format 2 with the right CRC.
func (b Batch) Verify() error {
	if len(b) < HeaderSize {
		return errcode.New(kerr.CorruptMessage, "a record batch cannot have %d bytes", len(b))
	}
	if b.Size() != len(b) {
		return errcode.New(kerr.CorruptMessage, "the record batch announces %d bytes but has %d", b.Size(), len(b))
	}
	if b.Magic() != magic {
		return errcode.New(kerr.CorruptMessage, "the record batch has format %d, not %d", b.Magic(), magic)
	}
	if stored, actual := uint32(b.int32At(crcAt)), b.checksum(); stored != actual {
		return errcode.New(kerr.CorruptMessage, "the record batch states CRC %08x but its bytes give %08x", stored, actual)
	}
	return nil
}

// BaseOffset is the offset that the records' own are relative to.
func (b Batch) BaseOffset() Offset { return Offset(b.int64At(baseOffsetAt)) }

// LastOffset is the last offset that the batch covers, even if compaction took its record.
func (b Batch) LastOffset() Offset { return b.BaseOffset() + Offset(b.int32At(lastDeltaAt)) }

// NextOffset is the offset after the batch.
func (b Batch) NextOffset() Offset { return b.LastOffset() + 1 }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() Epoch { return Epoch(b.int32At(leaderEpochAt)) }

// Size is the size of the whole batch according to its length field.
func (b Batch) Size() int { return leaderEpochAt + int(b.int32At(lengthAt)) }

// Magic is the format's number.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[flagsAt] & codecMask) }

// LogAppendTime reports whether MaxTimestamp is the broker's, and stands for every record's time.
func (b Batch) LogAppendTime() bool { return b[flagsAt]&flagLogAppendTime != 0 }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b[flagsAt]&flagTransactional != 0 }

// Control reports whether the batch holds a marker and not a user's records.
func (b Batch) Control() bool { return b[flagsAt]&flagControl != 0 }

// BaseTimestamp is the time that the records' own are relative to, in Unix milliseconds.
func (b Batch) BaseTimestamp() int64 { return b.int64At(baseTimestampAt) }

// DeleteHorizon is the time from which compaction may drop the batch's tombstones, once it has set one.
// It takes the place of the base timestamp (KIP-534).
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	return b.BaseTimestamp(), b[flagsAt]&flagDeleteHorizon != 0
}

// MaxTimestamp is the greatest of the records' times, or -1.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch tells a producer from earlier holders of its id.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence is the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the sequence number at LastOffset, or -1. Sequences wrap around to 0.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return (b.BaseSequence() + b.int32At(lastDeltaAt)) & math.MaxInt32
}

// Count is the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// SetBaseOffset moves the batch and all its records. The CRC does not cover it.
func (b Batch) SetBaseOffset(o Offset) { b.putInt64(baseOffsetAt, int64(o)) }

// SetLeaderEpoch stamps the batch. The CRC does not cover it.
func (b Batch) SetLeaderEpoch(e Epoch) { b.putInt32(leaderEpochAt, int32(e)) }

// SetLogAppendTime declares the batch's greatest time to be the broker's.
func (b Batch) SetLogAppendTime() { b.setTime(b.MaxTimestamp(), true) }

func (b Batch) setCodec(c Codec) { b[flagsAt] = b[flagsAt]&^codecMask | byte(c) }

// setTime sets the greatest time and whose clock it is from, keeping the CRC right.
func (b Batch) setTime(maxTimestamp int64, logAppendTime bool) {
	if b.MaxTimestamp() == maxTimestamp && b.LogAppendTime() == logAppendTime {
		return
	}
	b.putInt64(maxTimestampAt, maxTimestamp)
	b[flagsAt] &^= flagLogAppendTime
	if logAppendTime {
		b[flagsAt] |= flagLogAppendTime
	}
	b.seal()
}

// seal makes the length and the CRC agree with the bytes.
func (b Batch) seal() {
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b.putInt32(crcAt, int32(b.checksum()))
}

// checksum asks for the table each time: hash/crc32 builds it once, and not before it is needed.
func (b Batch) checksum() uint32 {
	return crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
