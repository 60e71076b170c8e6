package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// A file's spare is a second file with allocated space, into which new contents can be written on a full disk. The two
// files then swap names, so no space is ever freed that another writer could take. The renames are name.spare to
// name.next, name to name.spare, and name.next to name.
//
// While name is missing, name.next is the file. Otherwise name.next is the spare.
const (
	spareSuffix = ".spare"
	nextSuffix  = ".next"
)

// ReadSwapped is [ReadFile] for a file that has a spare.
func ReadSwapped(disk FS, name string) ([]byte, error) {
	data, err := ReadFile(disk, name)
	if errors.Is(err, fs.ErrNotExist) {
		return ReadFile(disk, name+nextSuffix)
	}
	return data, err
}

// SettleSwap restores the normal names of a file and its spare if a [Swap] was interrupted. It leaves syncing the
// directory to the caller.
func SettleSwap(disk FS, name string) error {
	interrupted, err := Exists(disk, name+nextSuffix)
	if !interrupted {
		return err
	}
	named, err := Exists(disk, name)
	if err != nil {
		return err
	}
	if named {
		return disk.Rename(name+nextSuffix, name+spareSuffix)
	}
	return disk.Rename(name+nextSuffix, name)
}

// Exists reports whether there is a file of that name.
func Exists(disk FS, name string) (bool, error) {
	f, err := disk.OpenToRead(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	f.Close()
	return true, nil
}

func openSpare(disk FS, name string) (File, error) {
	f, err := disk.Open(name + spareSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return disk.Create(name + spareSuffix)
	}
	return f, err
}

// GrowSpare makes a file's spare at least size bytes long. It returns the spare's size, even if it could not grow. The
// spare is not synced, because any space that it loses in a power loss is free again at the next start.
func GrowSpare(disk FS, name string, size int64) (int64, error) {
	f, err := openSpare(disk, name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	allocateErr := f.Allocate(size)
	size, err = f.Size()
	return size, errors.Join(allocateErr, err)
}

// FillSpare durably writes the data, padded with zeros, to a file's spare, and returns the spare's size. The file is
// unchanged.
func FillSpare(disk FS, name string, data []byte) (int64, error) {
	if err := SettleSwap(disk, name); err != nil {
		return 0, err
	}
	// Until the last swap is durable, a power loss could make the spare the file again.
	if err := disk.SyncDir(filepath.Dir(name)); err != nil {
		return 0, err
	}
	f, err := openSpare(disk, name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return 0, err
	}
	padded := make([]byte, max(size, int64(len(data))))
	copy(padded, data)
	if _, err := f.WriteAt(padded, 0); err != nil {
		return 0, err
	}
	return int64(len(padded)), f.Sync()
}

// Swap durably makes a filled spare the file, and the file the spare. Neither may be open. After an error or a power
// loss, [ReadSwapped] finds either the old contents or the new.
func Swap(disk FS, name string) error {
	spare, next := name+spareSuffix, name+nextSuffix
	for _, move := range [][2]string{{spare, next}, {name, spare}, {next, name}} {
		if err := disk.Rename(move[0], move[1]); err != nil {
			return err
		}
		if err := disk.SyncDir(filepath.Dir(name)); err != nil {
			return err
		}
	}
	return nil
}
