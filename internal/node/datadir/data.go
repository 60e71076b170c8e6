package datadir

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
)

// HoldsData reports whether kserve has kept a node's data in path, or in the subdirectories that a process
// of several nodes makes. Damaged data counts too. A directory that cannot be listed does not,
// since no node could open it either.
func HoldsData(disk vfs.FS, path string) bool {
	entries, _ := disk.List(path)
	return slices.ContainsFunc(entries, isNodesOwn) || slices.ContainsFunc(entries, func(e vfs.Entry) bool {
		if !strings.HasPrefix(e.Name, brokerPrefix) && !strings.HasPrefix(e.Name, controllerPrefix) {
			return false
		}
		nested, _ := disk.List(filepath.Join(path, e.Name))
		return slices.ContainsFunc(nested, isNodesOwn)
	})
}

func isNodesOwn(e vfs.Entry) bool {
	return e.Name == identityFile || e.Name == quorumDir || e.Name == stagingDir
}
