package datadir

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

// formatVersion is the newest format, which covers everything in the directory. Whatever else a later
// format changes, its identity file starts with the same first line.
const formatVersion = 2

// The identity file and the marker of a clean stop are text, so that an operator can read them, and end in
// a line with the CRC-32 (IEEE) of the lines before it.
const (
	versionLine     = "format=%d\n"
	identityLines   = versionLine + "node.id=%d\ndirectory.id=%x\ncluster.id=%q\n"
	checksumPattern = "crc32=%08x\n"
)

type identity struct {
	format    int
	node      ids.Node
	directory [16]byte
	cluster   string
}

func (id identity) encode() []byte {
	return withChecksum(fmt.Appendf(nil, identityLines, id.format, id.node, id.directory, id.cluster))
}

// decodeIdentity accepts only the exact bytes that encode writes.
func decodeIdentity(data []byte) (id identity, ok bool) {
	var directory []byte
	_, err := fmt.Sscanf(string(data), identityLines, &id.format, &id.node, &directory, &id.cluster)
	copy(id.directory[:], directory)
	return id, err == nil && id.format > 0 && bytes.Equal(id.encode(), data)
}

// loadIdentity reads the directory's identity, if it has one, and checks that the node may use it.
func loadIdentity(disk vfs.FS, path string, node ids.Node) (id identity, found bool, err error) {
	id, found, err = readIdentity(disk, path)
	if found && id.node != node {
		return identity{}, false, fmt.Errorf("data directory %s was written by node %d, but this is node %d: "+
			"start with --node-id=%[2]d, or point --data-dir at an empty directory", path, id.node, node)
	}
	return id, found, err
}

func readIdentity(disk vfs.FS, path string) (id identity, found bool, err error) {
	if found, err := HoldsNode(disk, path); !found {
		return identity{}, false, err
	}
	data, err := vfs.ReadFile(disk, filepath.Join(path, identityFile))
	if err != nil {
		return identity{}, false, unusable(path, err)
	}
	var version int
	if _, err := fmt.Sscanf(string(data), versionLine, &version); err == nil && version > formatVersion {
		return identity{}, false, fmt.Errorf("data directory %s has format %d, but this kserve reads only up to %d: "+
			"run a newer kserve, or point --data-dir at an empty directory", path, version, formatVersion)
	}
	id, ok := decodeIdentity(data)
	if !ok {
		return identity{}, false, &IdentityError{path, fmt.Sprintf("data directory %s has a damaged %s file", path, identityFile)}
	}
	return id, true, nil
}

// withChecksum appends the last line of a file.
func withChecksum(lines []byte) []byte {
	return fmt.Appendf(lines, checksumPattern, crc32.ChecksumIEEE(lines))
}
