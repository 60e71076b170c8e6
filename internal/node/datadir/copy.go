package datadir

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// copiedFile is an empty file that marks the directory as a copy. The times of the other files show that
	// only until a node writes to them again.
	copiedFile = "copied"
	// metadataLog is the file that every node writes in place from its start on.
	metadataLog = quorumDir + "/metadata.log"
	// longestCopy is how long copying the metadata log may take.
	longestCopy = time.Second
)

// Times returns the times of the lock file, which is made with the directory and never written.
func (d *Dir) Times() vfs.Times { return d.fs.Times(filepath.Join(d.path, lockFile)) }

// WrittenInOneGo reports whether the directory was found in format 1 with files that had been written one after the
// other, as cp -r writes them. A node writes to several at once.
func (d *Dir) WrittenInOneGo() bool {
	return d.inOneGo || !d.fs.Times(filepath.Join(d.path, copiedFile)).Made.IsZero()
}

// noteCopy marks the directory if the times of its files show it to be a copy. It must run before any file is written.
func (d *Dir) noteCopy() {
	log := d.fs.Times(filepath.Join(d.path, metadataLog))
	if log.Made.IsZero() || log.Modified.Sub(log.Made) > longestCopy {
		return
	}
	d.inOneGo = !overlap(d.timesBelow(d.path))
	if d.inOneGo {
		_ = d.write(copiedFile, nil) // A full disk must not stop the node, and this run has d.inOneGo.
	}
}

// timesBelow returns the times of all files below a folder. It skips a folder that cannot be listed.
func (d *Dir) timesBelow(folder string) (all []vfs.Times) {
	entries, _ := d.fs.List(folder)
	for _, e := range entries {
		name := filepath.Join(folder, e.Name)
		if e.IsDir {
			all = append(all, d.timesBelow(name)...)
		} else {
			all = append(all, d.fs.Times(name))
		}
	}
	return all
}

// overlap reports whether a file was made after another had been made, and before that one was last written.
func overlap(files []vfs.Times) bool {
	births := make([]time.Time, len(files))
	for i, f := range files {
		births[i] = f.Made
	}
	slices.SortFunc(births, time.Time.Compare)
	return slices.ContainsFunc(files, func(f vfs.Times) bool {
		next, _ := slices.BinarySearchFunc(births, f.Made.Add(time.Nanosecond), time.Time.Compare)
		return next < len(births) && births[next].Before(f.Modified)
	})
}
