package log

import (
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

// checkpointReserve is the least allocated space that ordinary saves leave after the checkpoint's last frame.
const checkpointReserve = 32 << 10

// withReserve returns the size of a checkpoint file whose frames take the given number of bytes. On a full disk, the
// reserve has room to truncate and then empty every log in the file, and for several hundred more truncations. A
// truncation that goes no lower than the log's previous one uses none of it.
func withReserve(frames int64) int64 { return 4*frames + checkpointReserve }

// allowsTruncation reports whether the stored entry p stays true after the truncation that the entry next describes, so that no
// new entry has to be written.
func (p *checkpointEntry) allowsTruncation(next checkpointEntry) bool {
	if !p.truncating || p.highWatermark > next.highWatermark || p.firstDirty > next.firstDirty {
		return false
	}
	return !p.hasSyncedData() ||
		next.hasSyncedData() && p.recoveryPoint.offset <= next.recoveryPoint.offset && p.recoveryPoint.base <= next.recoveryPoint.base
}

// restoreReserve allocates the full reserve again, if any of it was used while the disk was full.
func (c *checkpoint) restoreReserve() error {
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	if !c.reserveUsed {
		return nil
	}
	err := c.rewrite()
	if err != nil {
		c.limit = 0
	}
	return err
}

// saveBeforeTruncation durably saves the entry of a log that is about to be truncated. If the disk is full, it writes
// the entry into the reserve.
func (c *checkpoint) saveBeforeTruncation(p checkpointEntry) error {
	c.put(p)
	full := c.save()
	if !vfs.IsFull(full) {
		return full
	}
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	c.limit, c.reserveUsed = 0, true
	data, err := vfs.ReadFile(c.fs, c.path)
	if err != nil {
		return full
	}
	var stored checkpointEntry
	reserve := data
	for {
		var earlier checkpointFrame
		rest, err := decodeFrame(reserve, &earlier)
		if err != nil {
			break
		}
		for _, entry := range earlier.logs {
			if entry.id.key() == p.id.key() {
				stored = entry
			}
		}
		reserve = rest
	}
	var frame []byte
	if !stored.allowsTruncation(p) {
		frame = checkpointFrame{logs: []checkpointEntry{p}}.encode()
	}
	if len(frame) > len(reserve) {
		return full
	}
	clear(reserve)
	copy(reserve, frame)

	// After a failed save or a killed process, the earlier frames or the file's name may exist only in the page cache,
	// so the whole file is written. Overwriting frames with the same bytes is safe even if the write is torn.
	f, err := c.fs.Open(c.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return c.fs.SyncDir(filepath.Dir(c.path))
}
