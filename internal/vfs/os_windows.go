package vfs

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// The system's ways of saying that there is no room.
const (
	errDiskFull  = windows.ERROR_DISK_FULL
	errOverQuota = windows.ERROR_DISK_QUOTA_EXCEEDED
)

// openFile differs from os.OpenFile in that the file can be renamed or removed while it is open.
func openFile(name string, mode openMode) (*os.File, error) {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	disposition := [...]uint32{
		mustExist:     windows.OPEN_EXISTING,
		createOrKeep:  windows.OPEN_ALWAYS,
		createOrEmpty: windows.CREATE_ALWAYS,
	}[mode]
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(path, windows.GENERIC_READ|windows.GENERIC_WRITE, share, nil,
		disposition, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
			err = syscall.EISDIR
		}
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(handle), name), nil
}

// syncDir has nothing to call: NTFS journals changes of names by itself.
func syncDir(string) error { return nil }

func lock(fd uintptr) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(fd), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func unlock(fd uintptr) error {
	return windows.UnlockFileEx(windows.Handle(fd), 0, 1, 0, new(windows.Overlapped))
}

func (osFS) Space(dir string) (Space, error) {
	var usable, total uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &usable, &total, nil)
	}
	return Space{Total: int64(total), Usable: int64(usable)}, pathError("statfs", dir, err)
}
