package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// checkpointFile is where package log records how far each partition's log reaches.
const checkpointFile = "logs.checkpoint"

// RemoveLogs deletes every partition's log, and leaves the node's identity and its metadata. No
// node may be running on the directory. All brokers are emptied at once, so none has lost more than another,
// and the marker of a clean stop is renewed.
func (d *Dir) RemoveLogs() error {
	stop := d.CleanStop()
	if err := d.removeLogs(); err != nil {
		return fmt.Errorf("empty data directory %s: %w", d.path, err)
	}
	if stop.Epoch < 0 {
		return nil
	}
	return d.MarkCleanStop(stop.Epoch)
}

func (d *Dir) removeLogs() error {
	// The checkpoint goes first: a log that it lists and that is missing counts as damaged.
	if err := d.fs.Remove(filepath.Join(d.path, checkpointFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.fs.SyncDir(d.path); err != nil {
		return err
	}
	entries, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.IsDir && isPartition(e.Name) {
			if err := d.fs.RemoveAll(filepath.Join(d.path, e.Name)); err != nil {
				return err
			}
		}
	}
	return d.fs.SyncDir(d.path)
}
