package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// presetFile holds, as one line of text, the id for a cluster that has yet to be founded.
const presetFile = "cluster-id"

// ErrFormatted says that a node has used the directory already.
var ErrFormatted = errors.New("already formatted")

// Preset records the id that a cluster is to get if it is founded from path, as kafka-storage does, and
// the credentials that it is to start with.
func Preset(disk vfs.FS, path, clusterID string, credentials ...config.Credential) error {
	if err := config.CheckClusterID(clusterID); err != nil {
		return fmt.Errorf("the cluster id %w", err)
	}
	used, err := HoldsNode(disk, path)
	if err != nil {
		return err
	}
	entries, _ := disk.List(path) // HoldsNode has listed it
	if used || slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Name == presetFile || e.Name == lockFile }) {
		return fmt.Errorf("data directory %s is %w", path, ErrFormatted)
	}
	err = vfs.MkdirDurable(disk, path)
	if err == nil {
		err = presetCredentials(disk, path, credentials)
	}
	if err == nil { // last, since it says that the directory is formatted
		err = vfs.WriteAtomic(disk, filepath.Join(path, presetFile), []byte(clusterID+"\n"))
	}
	if err != nil {
		return unusable(path, err)
	}
	return nil
}

// maxPresetBytes bounds the file of the preset id, which has one short line.
const maxPresetBytes = 4096

// PresetID returns the id that [Preset] has recorded in path, or "".
func PresetID(disk vfs.FS, path string) (string, error) {
	file := filepath.Join(path, presetFile)
	text, err := textfile.ReadOn(disk, file, maxPresetBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", unusable(path, err)
	}
	id := strings.TrimSpace(text)
	if err := config.CheckClusterID(id); err != nil {
		return "", fmt.Errorf("the cluster id in %s %w, or remove that file", file, err)
	}
	return id, nil
}
