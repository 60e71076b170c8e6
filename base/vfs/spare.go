package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// A file's spare is allocated space in which the file can be written afresh on a full disk. The two then trade
// names, so no space is ever freed for another writer to take:
//
//	name.spare -> name.next, name -> name.spare, name.next -> name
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

// SettleSwap gives a file and its spare their own names, if a [Swap] was cut short. It leaves syncing the directory
// to the caller.
func SettleSwap(disk FS, name string) error {
	interrupted, err := exists(disk, name+nextSuffix)
	if !interrupted {
		return err
	}
	named, err := exists(disk, name)
	if err != nil {
		return err
	}
	if named {
		return disk.Rename(name+nextSuffix, name+spareSuffix)
	}
	return disk.Rename(name+nextSuffix, name)
}

func exists(disk FS, name string) (bool, error) {
	f, err := disk.Open(name)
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

// GrowSpare makes a file's spare at least size bytes long. It returns the spare's size, also if it could not grow.
// The spare is not synced: what a power loss takes from it is free again at the next start.
func GrowSpare(disk FS, name string, size int64) (int64, error) {
	f, err := openSpare(disk, name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	refusal := f.Allocate(size)
	size, err = f.Size()
	return size, errors.Join(refusal, err)
}

// FillSpare durably gives a file's spare the data, followed by zeros, and returns its size. The file is unchanged.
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
