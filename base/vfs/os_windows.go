package vfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// These are the errors by which the system reports that there is no space.
const (
	errDiskFull  = windows.ERROR_DISK_FULL
	errOverQuota = windows.ERROR_DISK_QUOTA_EXCEEDED
)

// errSharingViolation is the error for a change to a file that another program has open.
const errSharingViolation = windows.ERROR_SHARING_VIOLATION

func withSharing(disk osFS) FS { return UnixSharing(disk) }

// native returns a path in the form that Windows takes literally and at any length. In any other form, Windows 10
// takes the directory of a topic such as aux.events or nul.x for a device.
func native(name string) string {
	if filepath.Clean(name) == "." {
		return name // os.RemoveAll spares the working directory only under these names.
	}
	// Only a path's last element can name a device, so one is added while the path is resolved.
	path, err := filepath.Abs(filepath.Join(name, "_"))
	if err != nil {
		return name // The call that follows reports what is wrong with it.
	}
	path = strings.TrimSuffix(path, `\_`)
	if path == filepath.VolumeName(path) {
		path += `\`
	}
	switch {
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`):
		return path
	case strings.HasPrefix(path, `\\`):
		return `\\?\UNC` + path[1:]
	}
	return `\\?\` + path
}

// ownerOnly gives a new file or directory an ACL that inherits nothing. It admits the process's user and, as
// Unix admits root, the system and the administrators.
var ownerOnly = sync.OnceValues(func() (*windows.SecurityAttributes, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	const protectedACL = "D:P(A;OICI;FA;;;%s)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
	descriptor, err := windows.SecurityDescriptorFromString(fmt.Sprintf(protectedACL, user.User.Sid))
	if err != nil {
		return nil, err
	}
	size := unsafe.Sizeof(windows.SecurityAttributes{})
	return &windows.SecurityAttributes{Length: uint32(size), SecurityDescriptor: descriptor}, nil
})

// prepare returns the arguments of a call that may create a name.
func prepare(name string) (*uint16, *windows.SecurityAttributes, error) {
	path, err := windows.UTF16PtrFromString(native(name))
	if err != nil {
		return nil, nil, err
	}
	security, err := ownerOnly()
	return path, security, err
}

func isDir(name string) bool {
	info, err := os.Stat(native(name))
	return err == nil && info.IsDir()
}

// mkdirAll is like os.MkdirAll, but gives new directories the ownerOnly ACL.
func mkdirAll(dir string) error {
	if isDir(dir) {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := mkdirAll(parent); err != nil {
			return err
		}
	}
	path, security, err := prepare(dir)
	if err == nil {
		err = windows.CreateDirectory(path, security)
	}
	if err != nil && !isDir(dir) { // Somebody else may have made it meanwhile.
		return pathError("mkdir", dir, err)
	}
	return nil
}

// openFile is like os.OpenFile, but gives a new file the ownerOnly ACL, and lets the file be renamed or removed while
// it is open.
func openFile(name string, mode openMode) (*os.File, error) {
	path, security, err := prepare(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	disposition := [...]uint32{
		mustExist:     windows.OPEN_EXISTING,
		readOnly:      windows.OPEN_EXISTING,
		createOrKeep:  windows.OPEN_ALWAYS,
		createOrEmpty: windows.CREATE_ALWAYS,
	}[mode]
	var access uint32 = windows.GENERIC_READ
	if mode != readOnly {
		access |= windows.GENERIC_WRITE
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(path, access, share, security, disposition, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) && isDir(name) {
		err = syscall.EISDIR
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(handle), name), nil
}

// syncDir does nothing: Windows has no such call, and NTFS journals changes of names by itself.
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
