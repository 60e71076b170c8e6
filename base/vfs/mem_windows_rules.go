package vfs

import (
	"strings"
	"syscall"
)

// NewWindowsMem returns an empty disk that follows Windows' rules for files that are open with FILE_SHARE_DELETE,
// as the real disk opens them there:
//
//   - An open file can be renamed, but no rename can replace it.
//   - A directory cannot be renamed while a file anywhere below it is open.
//   - A file that is removed while it is open keeps its name until its last handle closes. Until then it is listed,
//     keeps its directory from being removed, and cannot be opened, created, renamed or removed.
//   - Names that differ only in case are the same name.
//
// What these rules refuse fails with [io/fs.ErrPermission]. They are the strictest that Windows has. Recent releases
// free a removed name at once on NTFS, but not on every other file system. A node uses this disk through [UnixSharing].
func NewWindowsMem() *Mem {
	m := NewMem()
	m.windows = true
	return m
}

// errAccessDenied stands for ERROR_ACCESS_DENIED.
const errAccessDenied = syscall.EACCES

// storedName returns a name as the directory stores it, which under Windows' rules may differ in case.
func (m *Mem) storedName(d *directory, name string) string {
	if !m.windows || d.entries[name] != nil {
		return name
	}
	for existing := range d.entries {
		if strings.EqualFold(existing, name) {
			return existing
		}
	}
	return name
}

// refusesRename reports whether Windows' rules forbid renaming n. replaced is what has the new name, or nil.
func (m *Mem) refusesRename(n, replaced *inode) bool {
	switch {
	case !m.windows:
		return false
	case n.deletePending(), n.directory != nil && n.inUse():
		return true
	}
	return replaced != nil && replaced != n && replaced.inUse()
}

// inUse reports whether n, which has a name, is an open file or a directory with one somewhere below it.
func (n *inode) inUse() bool {
	if n.directory == nil {
		return n.refs > 1
	}
	for _, entry := range n.entries {
		if entry.inUse() {
			return true
		}
	}
	return false
}

func (n *inode) deletePending() bool { return n.contents != nil && n.removeOnClose != nil }
