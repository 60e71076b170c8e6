package log

import (
	"path/filepath"

	"github.com/kserve-broker/kserve/internal/vfs"
)

// checkpointReserve is the allocated space that ordinary saves leave after the checkpoint's last frame.
// It lets a full disk take several hundred truncations; later ones fail until there is room.
const checkpointReserve = 32 << 10

// saveUrgently makes one log's progress durable, if need be on a full disk.
func (c *checkpoint) saveUrgently(p progress) error {
	c.put(p)
	full := c.save()
	if !vfs.IsFull(full) {
		return full
	}
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	c.limit = 0
	data, err := vfs.ReadFile(c.fs, c.path)
	if err != nil {
		return full
	}
	reserve := data
	for {
		_, rest, err := splitFrame(reserve)
		if err != nil {
			break
		}
		reserve = rest
	}
	frame := changes{logs: []progress{p}}.encode()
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
