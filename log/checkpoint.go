package log

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	checkpointName = "logs.checkpoint"
	// checkpointSlack is how far the file may grow beyond twice the size that it had after its last rewrite. Each
	// rewrite is therefore preceded by at least as many bytes of appended changes as it writes.
	checkpointSlack = 64 << 10
)

// checkpointEntry is what the checkpoint stores about one log.
type checkpointEntry struct {
	id            ID
	start         record.Offset
	highWatermark record.Offset
	recoveryPoint recoveryPoint
	// wentOffline says that the log failed, so bytes past the recovery point may exist only in the page cache.
	wentOffline bool
	// truncating says that a truncation has begun and may not be durable.
	truncating bool
	// deleted is set only in the file, where it cancels the log's earlier entries.
	deleted    bool
	firstDirty record.Offset
	// epochLimit is greater than the leader epoch of every synced batch, or 0 if unknown. Recovery checks the batches
	// against it, because the CRC does not cover the leader epoch.
	epochLimit record.Epoch
}

func (p *checkpointEntry) Fields(c *wire.Codec) {
	p.id.fields(c)
	wire.Int(c, &p.start)
	wire.Int(c, &p.highWatermark)
	wire.Int(c, &p.recoveryPoint.base)
	wire.Int(c, &p.recoveryPoint.pos)
	wire.Int(c, &p.recoveryPoint.offset)
	c.Bool(&p.wentOffline)
	c.Bool(&p.truncating)
	c.Bool(&p.deleted)
	wire.Int(c, &p.firstDirty)
	wire.Int(c, &p.epochLimit)
}

// checkEpoch returns an error for a synced batch with a later leader epoch than the log had.
func (p *checkpointEntry) checkEpoch(b record.Batch) error {
	if p.epochLimit > 0 && b.LeaderEpoch() >= p.epochLimit {
		return fmt.Errorf("a batch claims leader epoch %d, but the synced data ended in epoch %d", b.LeaderEpoch(), p.epochLimit-1)
	}
	return nil
}

// hasSyncedData reports whether any batch is known to have been synced.
func (p *checkpointEntry) hasSyncedData() bool { return p.recoveryPoint.offset > p.start }

// checkpointFrame is one frame of the checkpoint file.
type checkpointFrame struct {
	logs []checkpointEntry
	// applied is the newest metadata that the broker had acted on, or zero.
	applied Assignment
}

func (ch *checkpointFrame) Fields(c *wire.Codec) {
	wire.Structs(c, &ch.logs)
	if c.Reading() || ch.applied != (Assignment{}) {
		ch.applied.fields(c)
	}
}

// checkpoint holds an entry for every log that has data, whether or not it is open. Its file begins with a frame of all
// entries, and each save appends a frame of the entries that have changed.
type checkpoint struct {
	fs         vfs.FS
	path       string
	incomplete bool // the file was missing or had a bad frame, so entries may be missing or old

	saveMu      sync.Mutex
	size, limit int64 // size is the bytes in the file's frames; while size >= limit, a save rewrites the file
	reserveUsed bool  // some of the file's reserve has been used

	mu      sync.Mutex
	entries map[partitionKey]checkpointEntry
	unsaved map[partitionKey]struct{}
	applied Assignment
}

func loadCheckpoint(disk vfs.FS, path string, logger *slog.Logger) (*checkpoint, error) {
	c := &checkpoint{fs: disk, path: path, entries: map[partitionKey]checkpointEntry{}, unsaved: map[partitionKey]struct{}{}}
	data, err := vfs.ReadFile(disk, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.incomplete = len(bytes.TrimLeft(data, "\x00")) == 0
	c.reserveUsed = !c.incomplete
	for rest := data; len(rest) > 0; {
		var frame checkpointFrame
		position := len(data) - len(rest)
		rest, err = decodeFrame(rest, &frame)
		if err != nil {
			if len(bytes.TrimLeft(data[position:], "\x00")) > 0 { // the rest is not just the reserve's zeros
				c.incomplete = true
				logger.Warn("ignoring the rest of the checkpoint", "file", path, "position", position, "error", err)
			}
			c.reserveUsed = !c.incomplete && int64(len(data)) < withReserve(int64(position))
			break
		}
		c.applied = cmp.Or(frame.applied, c.applied)
		for _, p := range frame.logs {
			c.entries[p.id.key()] = p
			if p.deleted {
				delete(c.entries, p.id.key())
			}
		}
	}
	return c, nil
}

// get returns a log's entry, or the zero entry if the log is unknown.
func (c *checkpoint) get(k partitionKey) checkpointEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[k]
}

// put replaces a log's entry in memory, and reports whether it has changed.
func (c *checkpoint) put(p checkpointEntry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := p.id.key()
	if c.entries[k] == p {
		return false
	}
	c.entries[k], c.unsaved[k] = p, struct{}{}
	return true
}

func (c *checkpoint) drop(k partitionKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.entries[k]; known {
		delete(c.entries, k)
		c.unsaved[k] = struct{}{}
	}
}

func (c *checkpoint) all() []checkpointEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.entries))
}

func (c *checkpoint) lastApplied() Assignment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.applied
}

// save makes every earlier put and drop durable. Callers that queue up share one write.
func (c *checkpoint) save() error {
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	frame := c.takeUnsaved()
	if len(frame.logs) == 0 {
		return nil
	}
	var err error
	if c.size < c.limit {
		err = c.append(frame)
	} else {
		err = c.rewrite()
	}
	if err != nil {
		c.limit = 0 // the file's tail is unknown, so the next save rewrites the file
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, p := range frame.logs {
			c.unsaved[p.id.key()] = struct{}{}
		}
	}
	return err
}

func (c *checkpoint) takeUnsaved() (frame checkpointFrame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k := range c.unsaved {
		p, known := c.entries[k]
		if !known {
			p = checkpointEntry{id: ID{TopicID: k.topicID, Partition: k.partition}, deleted: true}
		}
		frame.logs = append(frame.logs, p)
	}
	frame.applied = c.applied
	if len(frame.logs) > 0 {
		c.unsaved = map[partitionKey]struct{}{} // iterating over a cleared map would still cost as much as at its largest
	}
	return frame
}

// encode sorts the entries, so that the same history writes the same bytes.
func (ch checkpointFrame) encode() []byte {
	slices.SortFunc(ch.logs, func(a, b checkpointEntry) int { return a.id.compare(b.id) })
	return encodeFrame(&ch)
}

func (c *checkpoint) append(frame checkpointFrame) error {
	f, err := c.fs.Open(c.path)
	if err != nil {
		return err
	}
	defer f.Close()
	data := frame.encode()
	if err := f.Allocate(withReserve(c.size + int64(len(data)))); err != nil {
		return err
	}
	n, err := f.WriteAt(data, c.size)
	if err != nil {
		return err
	}
	c.size += int64(n)
	return f.Sync()
}

func (c *checkpoint) rewrite() error {
	data := checkpointFrame{c.all(), c.lastApplied()}.encode()
	c.size = int64(len(data))
	c.limit = 2*c.size + checkpointSlack
	if err := vfs.WriteAtomic(c.fs, c.path, append(data, make([]byte, withReserve(c.size)-c.size)...)); err != nil {
		return err
	}
	c.reserveUsed = false
	return nil
}
