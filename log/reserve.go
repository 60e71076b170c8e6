package log

import (
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

// checkpointReserve is the least allocated space that ordinary saves leave after the checkpoint's last frame.
const checkpointReserve = 32 << 10

// withReserve returns the size of a file whose frames take so many bytes. On a full disk the reserve lets each log in the
// file be truncated and then emptied, and takes several hundred cuts more. A cut that goes no lower than the last uses none.
func withReserve(frames int64) int64 { return 4*frames + checkpointReserve }

// allowsCut reports whether a stored entry claims nothing that a cut would make untrue.
func (p *progress) allowsCut(cut progress) bool {
	if !p.cutting || p.highWatermark > cut.highWatermark || p.cleaned > cut.cleaned {
		return false
	}
	return !p.vouches() || cut.vouches() && p.synced.offset <= cut.synced.offset && p.synced.base <= cut.synced.base
}

// restoreReserve makes the reserve whole again, if a full disk has used any of it.
func (c *checkpoint) restoreReserve() error {
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	if !c.spent {
		return nil
	}
	err := c.rewrite()
	if err != nil {
		c.limit = 0
	}
	return err
}

// saveUrgently makes the progress of a log that is about to be cut durable, if need be on a full disk.
func (c *checkpoint) saveUrgently(p progress) error {
	c.put(p)
	full := c.save()
	if !vfs.IsFull(full) {
		return full
	}
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	c.limit, c.spent = 0, true
	data, err := vfs.ReadFile(c.fs, c.path)
	if err != nil {
		return full
	}
	var stored progress
	reserve := data
	for {
		var earlier changes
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
	if !stored.allowsCut(p) {
		frame = changes{logs: []progress{p}}.encode()
	}
	if len(frame) > len(reserve) {
		return full
	}
	clear(reserve)
	copy(reserve, frame)

	// A failed save or a killed process may have left the earlier frames, or the file's name, in no more
	// than the page cache. Writing the same bytes over them is safe even if it is torn.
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
