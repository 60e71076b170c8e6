package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// A value is read in pieces, each of which costs reading the record's batch. Between processes, a
	// piece must fit into a query's answer in base64.
	localPieceBytes, remotePieceBytes = 8 << 20, 1400 << 10
	// A read of one record is tried this often, so that a download outlasts a move of the leader.
	readTries, readPause = 5, 100 * time.Millisecond
)

// recordOrder asks for one record, or with a Length for that much of its value.
type recordOrder struct {
	Partition    metadata.PartitionID
	Offset       int64
	From, Length int
}

type foundRecord struct {
	Record *excerpt
	Piece  []byte
	// Absence says why there is no Record.
	Absence string
}

var recordQuery = query[recordOrder, foundRecord]{name: "record", answer: func(ctx context.Context, n *Node, o recordOrder) (f foundRecord, _ error) {
	l, err := n.openLog(ctx, o.Partition)
	switch {
	case err != nil:
		return f, err
	case o.Offset < l.start:
		return foundRecord{Absence: fmt.Sprintf("it has been deleted, and the log starts at %d", l.start)}, nil
	case o.Offset >= l.watermark:
		return foundRecord{Absence: fmt.Sprintf("the committed records end before %d", l.watermark)}, nil
	}
	f.Absence = "that is a transaction's marker, or compaction has removed the record"
	_, _, err = l.step(ctx, o.Offset, o.Offset+1, func(v record.View, transaction string) bool {
		shown := fullDetail()
		if o.Length > 0 {
			rest := v.Value[min(o.From, len(v.Value)):]
			shown, f.Piece = detail{}, bytes.Clone(rest[:min(o.Length, len(rest))])
		}
		f.Record = new(shown.excerpt(l.index, v, transaction))
		return true
	})
	return f, err
}}

// RecordAddress names one record.
type RecordAddress struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Record returns one record, with more of it than a page has.
func (c *Cluster) Record(ctx context.Context, a RecordAddress) (Record, error) {
	t, err := c.topicWith(a.Topic, a.Partition)
	if err != nil {
		return Record{}, err
	}
	f, err := c.findRecord(ctx, recordOrder{Partition: metadata.PartitionID{Topic: t.ID, Index: a.Partition}, Offset: a.Offset})
	if err != nil {
		return Record{}, err
	}
	return f.Record.show(), nil
}

func (c *Cluster) findRecord(ctx context.Context, o recordOrder) (foundRecord, error) {
	for try, began := 1, time.Now(); ; try++ {
		leader := leaderOf(c.Metadata(), o.Partition)
		if c.Awake(leader) == nil {
			o.Length = min(o.Length, remotePieceBytes)
		}
		f, err := askLeader(ctx, c, recordQuery, leader, o)
		if err == nil && f.Record == nil {
			return f, fault.Refusal(fault.ErrNotFound, "partition %d has no record at offset %d: %s", o.Partition.Index, o.Offset, f.Absence)
		}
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

// CopyValue writes a record's whole value to the writer that open returns, which is told its size.
// An error may come after a part has been written.
func (c *Cluster) CopyValue(ctx context.Context, a RecordAddress, open func(size int) io.Writer) error {
	t, err := c.topicWith(a.Topic, a.Partition)
	if err != nil {
		return err
	}
	order := recordOrder{Partition: metadata.PartitionID{Topic: t.ID, Index: a.Partition}, Offset: a.Offset, Length: localPieceBytes}
	f, err := c.findRecord(ctx, order)
	if err != nil {
		return err
	}
	first := f.Record
	if first.Value == nil {
		return fault.Refusal(fault.ErrNotFound, "the record at offset %d is a tombstone: its value is null", a.Offset)
	}
	for w := open(first.Value.Size); ; {
		if _, err := w.Write(f.Piece); err != nil {
			return err
		}
		if order.From += len(f.Piece); order.From >= first.Value.Size {
			return nil
		}
		if f, err = c.findRecord(ctx, order); err != nil {
			return err
		}
		if now := f.Record; now.Value == nil || now.Value.Size != first.Value.Size || now.Timestamp != first.Timestamp {
			return errors.New("an unclean election has replaced the record")
		}
	}
}
