package replica

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Reader reads committed records for a request whose offsets the broker chooses, such as a ShareFetch. It can wait until
// a partition that it has read has something new. Only [Reader.Wake] may be called concurrently.
type Reader struct {
	session *session
	over    Connection
	// answered counts the reads that have returned records.
	answered int
	// outOfFiles says that a read has been put off, because other answers keep too many files open.
	outOfFiles bool
}

// NewReader returns a reader, which must be closed. With committedOnly it reads as read_committed does.
func NewReader(over Connection, committedOnly bool) *Reader {
	who := reader{replica: controller.Sender{ID: ids.NoNode}, committedOnly: committedOnly}
	return &Reader{session: newSession(who, "", true, 1), over: over}
}

// Close ends the watch on the partitions. Records that were read stay valid.
func (r *Reader) Close() { r.session.close() }

func (r *Reader) entryAt(c Claim, offset record.Offset) *entry {
	key := entryKey{id: c.Partition.id.Topic, index: c.Partition.id.Index}
	e := r.session.entries[key]
	if e == nil {
		e = &entry{session: r.session, key: key}
		r.session.entries[key] = e
	}
	if e.partition != c.Partition {
		e.detach()
		e.partition = c.Partition
	}
	e.Position = isr.Position{Offset: offset, LogStart: isr.UnknownOffset, LeaderEpoch: c.Epoch, LastEpoch: record.NoEpoch}
	return e
}

// Available returns how many bytes can be read from an offset on, counting no further than a positive limit. Records
// that are only in the tier count once they have arrived.
func (r *Reader) Available(c Claim, offset record.Offset, limit int) (int, error) {
	res, _ := c.Partition.readUnchecked(r.entryAt(c, offset), r.session.who, limit, true)
	if res.loading && c.Partition.m.Tier.Reader.Full() {
		r.over.FreeCache()
	}
	if res.records == nil {
		return 0, res.err
	}
	defer res.records.Release()
	if res.more {
		return limit, nil
	}
	return min(res.records.Len(), limit), nil
}

// Read returns the batches that cover count offsets, beginning with the first record at or after an offset. They take at
// most maxBytes, except that the first batch which a reader returns may have any size. Read returns nil if there is nothing
// to return now.
func (r *Reader) Read(c Claim, offset record.Offset, count int64, maxBytes int) (*Records, error) {
	first := r.answered == 0
	if !first && (maxBytes <= 0 || r.answered >= fewRegions && r.over.Crowded()) {
		return nil, nil
	}
	res, l := c.Partition.readUnchecked(r.entryAt(c, offset), r.session.who, maxBytes, first)
	if res.records == nil {
		return nil, res.err
	}
	records := &Records{partition: c.Partition, region: res.records}
	err := records.list(offset, count)
	if onDisk, ok := res.records.(*log.Range); ok && err == nil {
		if !onDisk.Pin(first) {
			onDisk.Release()
			r.outOfFiles = true
			r.over.FreeFiles()
			return nil, nil
		}
		err = records.check(l, onDisk)
	}
	if err != nil || len(records.Batches) == 0 {
		records.Release()
		return nil, err
	}
	records.markAborted(res.aborted)
	r.answered++
	return records, nil
}

// Wake ends the current or the next Wait.
func (r *Reader) Wake() { workset.Signal(r.session.wake) }

// Wait returns when it is worth reading again. It reports false if the deadline has passed or the context has ended.
func (r *Reader) Wait(ctx context.Context, deadline time.Time) bool {
	wait := time.Until(deadline)
	if r.outOfFiles {
		wait, r.outOfFiles = min(wait, fileRetry), false
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-r.session.wake:
	case <-timer.C:
	case <-ctx.Done():
	}
	r.session.collect() // The entries can now wake the session again.
	return ctx.Err() == nil && time.Now().Before(deadline)
}
