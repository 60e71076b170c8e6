package raw

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a record batch. The length and the CRC each cover all that follows them.
const (
	lengthAt, lengthEnd = 8, 12
	crcAt, crcEnd       = 17, 21
)

// NewBatch returns an uncompressed batch of keyless records, stamped with the present time.
func NewBatch(values ...string) kmsg.RecordBatch {
	now := time.Now().UnixMilli()
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1),
		FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, value := range values {
		b.Records = AppendRecord(b.Records, kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)})
	}
	return b
}

// AppendRecord encodes r with its true length.
func AppendRecord(dst []byte, r kmsg.Record) []byte {
	r.Length = 0 // which takes one byte
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return r.AppendTo(dst)
}

// Seal encodes b with its true length and CRC, whatever its other fields say.
func Seal(b kmsg.RecordBatch) []byte {
	out := b.AppendTo(nil)
	binary.BigEndian.PutUint32(out[lengthAt:], uint32(len(out)-lengthEnd))
	binary.BigEndian.PutUint32(out[crcAt:], checksum(out))
	return out
}

// Batches decodes whole batches, as a segment or a fetch holds them, and checks their CRCs.
func Batches(data []byte) ([]kmsg.RecordBatch, error) {
	var batches []kmsg.RecordBatch
	for len(data) > 0 {
		var b kmsg.RecordBatch
		if err := b.ReadFrom(data); err != nil {
			return nil, fmt.Errorf("batch %d: %w", len(batches), err)
		}
		size := lengthEnd + int(b.Length)
		if size < crcEnd || size > len(data) || checksum(data[:size]) != uint32(b.CRC) {
			return nil, fmt.Errorf("batch %d: wrong length or CRC", len(batches))
		}
		batches, data = append(batches, b), data[size:]
	}
	return batches, nil
}

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli))
}
