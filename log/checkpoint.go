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
	// checkpointSlack is how far the file grows past twice its size when last written whole. That
	// spreads the cost of a rewrite over at least as many bytes of changes.
	checkpointSlack = 64 << 10
)

// progress is what the checkpoint knows of one log.
type progress struct {
	id            ID
	start         record.Offset
	highWatermark record.Offset
	synced        syncedPoint
	suspect       bool // the log went offline: bytes past the synced point may be in no more than the page cache
	cutting       bool // a truncation began, and may not be durable
	deleted       bool // in the file only: cancels earlier entries
	cleaned       record.Offset
	epochLimit    record.Epoch // above that of every synced batch, since no CRC covers those; 0 if unknown
}

func (p *progress) Fields(c *wire.Codec) {
	p.id.fields(c)
	wire.Int(c, &p.start)
	wire.Int(c, &p.highWatermark)
	wire.Int(c, &p.synced.base)
	wire.Int(c, &p.synced.pos)
	wire.Int(c, &p.synced.offset)
	c.Bool(&p.suspect)
	c.Bool(&p.cutting)
	c.Bool(&p.deleted)
	wire.Int(c, &p.cleaned)
	wire.Int(c, &p.epochLimit)
}

// checkEpoch returns an error for a synced batch with a later leader epoch than the log had.
func (p *progress) checkEpoch(b record.Batch) error {
	if p.epochLimit > 0 && b.LeaderEpoch() >= p.epochLimit {
		return fmt.Errorf("a batch claims leader epoch %d, but the synced data ended in epoch %d", b.LeaderEpoch(), p.epochLimit-1)
	}
	return nil
}

// vouches reports whether any batch is known to have been synced.
func (p *progress) vouches() bool { return p.synced.offset > p.start }

// changes is one frame of the checkpoint file.
type changes struct {
	logs []progress
	// applied is the newest metadata that the broker had acted on, or zero.
	applied Assignment
}

func (ch *changes) Fields(c *wire.Codec) {
	wire.Structs(c, &ch.logs)
	if c.Reading() || ch.applied != (Assignment{}) {
		ch.applied.fields(c)
	}
}

// checkpoint is the progress of every log that has data, open or not. Its file starts with all of
// them, and a save appends only those that changed.
type checkpoint struct {
	fs   vfs.FS
	path string
	lost bool // the file was missing or had a bad frame, so entries may be missing or old

	saveMu      sync.Mutex
	size, limit int64 // of the file's frames. While size >= limit, a save rewrites it
	spent       bool  // some of the file's reserve has been used

	mu      sync.Mutex
	entries map[key]progress
	unsaved map[key]struct{}
	applied Assignment
}

func loadCheckpoint(disk vfs.FS, path string, logger *slog.Logger) (*checkpoint, error) {
	c := &checkpoint{fs: disk, path: path, entries: map[key]progress{}, unsaved: map[key]struct{}{}}
	data, err := vfs.ReadFile(disk, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.lost = len(bytes.TrimLeft(data, "\x00")) == 0
	c.spent = !c.lost
	for rest := data; len(rest) > 0; {
		var frame changes
		position := len(data) - len(rest)
		rest, err = decodeFrame(rest, &frame)
		if err != nil {
			if len(bytes.TrimLeft(data[position:], "\x00")) > 0 { // more than the reserve
				c.lost = true
				logger.Warn("ignoring the rest of the checkpoint", "file", path, "position", position, "error", err)
			}
			c.spent = !c.lost && int64(len(data)) < withReserve(int64(position))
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

// get returns the zero progress for an unknown log.
func (c *checkpoint) get(k key) progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[k]
}

// put reports whether it changed anything.
func (c *checkpoint) put(p progress) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := p.id.key()
	if c.entries[k] == p {
		return false
	}
	c.entries[k], c.unsaved[k] = p, struct{}{}
	return true
}

func (c *checkpoint) drop(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.entries[k]; known {
		delete(c.entries, k)
		c.unsaved[k] = struct{}{}
	}
}

func (c *checkpoint) all() []progress {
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
		c.limit = 0 // the file's tail is unknown
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, p := range frame.logs {
			c.unsaved[p.id.key()] = struct{}{}
		}
	}
	return err
}

func (c *checkpoint) takeUnsaved() (frame changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k := range c.unsaved {
		p, known := c.entries[k]
		if !known {
			p = progress{id: ID{TopicID: k.topicID, Partition: k.partition}, deleted: true}
		}
		frame.logs = append(frame.logs, p)
	}
	frame.applied = c.applied
	if len(frame.logs) > 0 {
		c.unsaved = map[key]struct{}{} // a cleared map would cost its greatest size to walk
	}
	return frame
}

// encode sorts the entries, so that the same history writes the same bytes.
func (ch changes) encode() []byte {
	slices.SortFunc(ch.logs, func(a, b progress) int { return a.id.compare(b.id) })
	return encodeFrame(&ch)
}

func (c *checkpoint) append(frame changes) error {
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
	data := changes{c.all(), c.lastApplied()}.encode()
	c.size = int64(len(data))
	c.limit = 2*c.size + checkpointSlack
	if err := vfs.WriteAtomic(c.fs, c.path, append(data, make([]byte, withReserve(c.size)-c.size)...)); err != nil {
		return err
	}
	c.spent = false
	return nil
}
