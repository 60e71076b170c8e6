// Package setaside keeps, in a folder of the data directory, the data that a node cannot use and may
// not delete. Only the operator removes anything from there.
//
//	set-aside/1/orders-0/      the first item of that name, as it was
//	set-aside/1/reasons.txt    a line for each item in that folder: when it came, and why
//	set-aside/2/orders-0/      the second item of that name
//
// It is part of the broker's insides and may change in any release.
package setaside

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// Dir is the folder's name in the data directory.
	Dir = "set-aside"
	// MaxCopies is how many items of one name are kept. It stops a recurring fault from filling the disk: a further
	// item is refused, and stays where it is until the operator has made room.
	MaxCopies = 100

	reasonsFile = "reasons.txt"
	// maxReasonsBytes bounds the reasons file, to which every attempt adds a line. It has room for over 100,000 lines.
	maxReasonsBytes = 16 << 20
)

// ErrTooMany reports that [MaxCopies] items of one name are kept already.
var ErrTooMany = errors.New("too many are set aside already")

// Move durably moves a file or a directory of the data directory aside, and returns its new path.
func Move(disk vfs.FS, dataDir, path, reason string) (string, error) {
	kept, err := Reserve(disk, dataDir, filepath.Base(path), reason)
	if err != nil {
		return "", err
	}
	err = disk.Rename(path, kept)
	if err != nil {
		return "", err
	}
	return kept, errors.Join(disk.SyncDir(filepath.Dir(kept)), disk.SyncDir(filepath.Dir(path)))
}

// Reserve records the reason, and returns a free path at which the caller is to put a file or a
// directory of the given name. The path's parent exists durably. Calls for one name must not overlap.
func Reserve(disk vfs.FS, dataDir, name, reason string) (string, error) {
	for n := 1; n <= MaxCopies; n++ {
		folder := filepath.Join(dataDir, Dir, strconv.Itoa(n))
		path := filepath.Join(folder, name)
		taken, err := exists(disk, path)
		if err != nil {
			return "", err
		}
		if taken {
			continue
		}
		if err := vfs.MkdirDurable(disk, folder); err != nil {
			return "", err
		}
		_ = appendReason(disk, folder, name, reason) // A full disk must not stop the move. The caller logs the reason too.
		return path, nil
	}
	return "", fmt.Errorf("%s: %w: look at its %d copies in %s, and remove those that you do not need",
		name, ErrTooMany, MaxCopies, filepath.Join(dataDir, Dir))
}

// exists reports whether a directory or a file has the path. It tries both List and vfs.Exists, because on Windows
// listing a file fails as if the file did not exist.
func exists(disk vfs.FS, path string) (bool, error) {
	_, err := disk.List(path)
	if err == nil {
		return true, nil
	}
	return vfs.Exists(disk, path)
}

func appendReason(disk vfs.FS, folder, name, reason string) error {
	path := filepath.Join(folder, reasonsFile)
	f, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = disk.Create(path)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil || size >= maxReasonsBytes {
		return err
	}
	_, err = f.WriteAt(fmt.Appendf(nil, "%s %s: %s\n", time.Now().UTC().Format(time.RFC3339), name, reason), size)
	return err
}

// List returns the paths of all that is set aside in a data directory.
func List(disk vfs.FS, dataDir string) (paths []string, err error) {
	root := filepath.Join(dataDir, Dir)
	folders, err := disk.List(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if !folder.IsDir {
			continue
		}
		entries, err := disk.List(filepath.Join(root, folder.Name))
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Name != reasonsFile {
				paths = append(paths, filepath.Join(root, folder.Name, e.Name))
			}
		}
	}
	return paths, nil
}
