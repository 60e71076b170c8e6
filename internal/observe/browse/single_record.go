package browse

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// A field is read in pieces, each of which costs reading the record's batch. Between processes, a
	// piece must fit into a query's answer in base64.
	localPieceBytes, remotePieceBytes = 8 << 20, 1400 << 10
	// A read of one record is tried this often, so that a download outlasts a move of the leader.
	readTries, readPause = 5, 100 * time.Millisecond
)

// RecordAddress names one record.
type RecordAddress struct {
	Topic     string
	Partition int32
	Offset    int64
	// Checksum, unless it is empty, is that of the record which is meant. An offset alone comes to name
	// another record when the topic is made again or the log is truncated.
	Checksum string
}

// Field is the key, the value or the value of one header. A header's Field is its index.
type Field int

// These are the fields other than headers.
const (
	KeyField   Field = -1
	ValueField Field = -2
)

func (f Field) String() string {
	switch f {
	case KeyField:
		return "key"
	case ValueField:
		return "value"
	}
	return fmt.Sprint("header ", int(f))
}

// of returns nil for a field that is null, and for a header that the record lacks.
func (f Field) of(v record.View) []byte {
	switch f {
	case KeyField:
		return v.Key
	case ValueField:
		return v.Value
	}
	var index Field
	for h := range v.Headers() {
		if index == f {
			return h.Value
		}
		index++
	}
	return nil
}

// checksumOf is a CRC-32C of a record's timestamp, key, value and headers. It leaves out the batch, which compaction rewrites.
func checksumOf(v record.View) string {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	var number [8]byte
	addNumber := func(n int64) {
		binary.BigEndian.PutUint64(number[:], uint64(n))
		sum.Write(number[:])
	}
	addBytes := func(b []byte) {
		if b == nil {
			addNumber(-1)
			return
		}
		addNumber(int64(len(b)))
		sum.Write(b)
	}
	addNumber(v.Timestamp)
	addBytes(v.Key)
	addBytes(v.Value)
	for h := range v.Headers() {
		addBytes(h.Key)
		addBytes(h.Value)
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// recordRequest asks for one record, or with a Length for that much of one of its fields.
type recordRequest struct {
	Partition    metadata.PartitionID
	Offset       int64
	Field        Field
	From, Length int
}

type foundRecord struct {
	Record *excerpt
	// Piece has the size of the whole field, and the bytes from the request's From on. It is nil if the field is null.
	Piece *clip
	// Absence says why there is no Record.
	Absence string
}

var recordQuery = query.Query[recordRequest, foundRecord]{Name: "record-field", Answer: readRecord}

func readRecord(ctx context.Context, n *query.Node, o recordRequest) (f foundRecord, _ error) {
	l, err := openLog(ctx, n, o.Partition)
	switch {
	case err != nil:
		return f, err
	case o.Offset < l.start:
		return foundRecord{Absence: fmt.Sprintf("it has been deleted, and the log starts at %d", l.start)}, nil
	case o.Offset >= l.watermark:
		return foundRecord{Absence: fmt.Sprintf("the committed records end before %d", l.watermark)}, nil
	}
	f.Absence = "that is a transaction's marker, or compaction has removed the record"
	_, _, err = l.readOnce(ctx, o.Offset, o.Offset+1, func(v record.View, transaction string) bool {
		shown := fullDetail()
		if o.Length > 0 {
			shown = detail{}
			f.Piece = o.pieceOf(v)
		}
		f.Record = new(shown.excerpt(l.index, v, transaction))
		return true
	})
	return f, err
}

func (o recordRequest) pieceOf(v record.View) *clip {
	whole := o.Field.of(v)
	if whole == nil {
		return nil
	}
	rest := whole[min(o.From, len(whole)):]
	return &clip{Size: len(whole), Start: bytes.Clone(rest[:min(o.Length, len(rest))])}
}

// Record returns one record, with more of it than a page has.
func (c Browser) Record(ctx context.Context, a RecordAddress) (Record, error) {
	t, err := c.topicWith(a.Topic, a.Partition)
	if err != nil {
		return Record{}, err
	}
	req := recordRequest{Partition: metadata.PartitionID{Topic: t.ID, Index: a.Partition}, Offset: a.Offset}
	f, err := c.findRecord(ctx, req, a.Checksum)
	if err != nil {
		return Record{}, err
	}
	return f.Record.show(), nil
}

// findRecord fails if the record's checksum differs from the given one. An empty checksum accepts any record.
func (c Browser) findRecord(ctx context.Context, o recordRequest, checksum string) (foundRecord, error) {
	f, err := c.askForRecord(ctx, o)
	switch {
	case err != nil:
		return f, err
	case f.Record == nil:
		return f, apierr.Errorf(apierr.ErrNotFound, "partition %d has no record at offset %d: %s", o.Partition.Index, o.Offset, f.Absence)
	case checksum != "" && checksum != f.Record.Checksum:
		return f, apierr.Errorf(apierr.ErrNotFound, "this record is gone, and offset %d of partition %d now holds another one: "+
			"the topic was made again or its log was truncated. List the records again", o.Offset, o.Partition.Index)
	}
	return f, nil
}

func (c Browser) askForRecord(ctx context.Context, o recordRequest) (foundRecord, error) {
	for try, began := 1, time.Now(); ; try++ {
		leader := leaderOf(c.Metadata(), o.Partition)
		if c.Awake(leader) == nil {
			o.Length = min(o.Length, remotePieceBytes)
		}
		f, err := askLeader(ctx, c, recordQuery, leader, o)
		if err == nil || try == readTries || time.Since(began) >= readTimeout {
			return f, err
		}
		select {
		case <-time.After(readPause):
		case <-ctx.Done():
			return f, err
		}
	}
}

// CopyField writes the whole of a record's field to the writer that open returns, which is told its size.
// An error may come after a part has been written, but all that is written is of one record.
func (c Browser) CopyField(ctx context.Context, a RecordAddress, field Field, open func(size int) io.Writer) error {
	t, err := c.topicWith(a.Topic, a.Partition)
	if err != nil {
		return err
	}
	partition := metadata.PartitionID{Topic: t.ID, Index: a.Partition}
	req := recordRequest{Partition: partition, Offset: a.Offset, Field: field, Length: localPieceBytes}
	first, err := c.findRecord(ctx, req, a.Checksum)
	switch {
	case err != nil:
		return err
	case int(field) >= first.Record.HeaderCount:
		return apierr.Errorf(apierr.ErrNotFound, "the record at offset %d has no %v: it has %d, and they are counted from 0",
			a.Offset, field, first.Record.HeaderCount)
	case first.Piece == nil && field == ValueField:
		return apierr.Errorf(apierr.ErrNotFound, "the record at offset %d is a tombstone: its value is null", a.Offset)
	case first.Piece == nil:
		return apierr.Errorf(apierr.ErrNotFound, "the record at offset %d has nothing to download: its %v is null", a.Offset, field)
	}
	w := open(first.Piece.Size)
	for piece := first.Piece; ; {
		if _, err := w.Write(piece.Start); err != nil {
			return err
		}
		req.From += len(piece.Start)
		if req.From >= first.Piece.Size {
			return nil
		}
		next, err := c.findRecord(ctx, req, first.Record.Checksum)
		if err != nil {
			return err
		}
		// Two records can be made to have one checksum.
		if next.Piece == nil || next.Piece.Size != first.Piece.Size {
			return errors.New("another record has taken the offset")
		}
		piece = next.Piece
	}
}
