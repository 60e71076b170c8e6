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
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/config/source"
)

// presetFile holds, as one line of text, the id for a cluster that has yet to be founded.
const presetFile = "cluster-id"

// controllersFile holds, as one line of text, the initial controllers of a dynamic quorum.
const controllersFile = "initial-controllers"

// ErrFormatted says that a node has used the directory already.
var ErrFormatted = errors.New("already formatted")

// Formatting is what kafka-storage says about a cluster that has yet to be founded.
type Formatting struct {
	ClusterID   string
	Credentials []config.Credential
	Levels      release.Levels
	// InitialControllers, unless nil, is the value of the setting initial.controllers.
	InitialControllers *string
}

// Preset records what a cluster is to start with if it is founded from path.
func Preset(disk vfs.FS, path string, f Formatting) error {
	if err := config.CheckClusterID(f.ClusterID); err != nil {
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
		err = presetCredentials(disk, path, f.Credentials)
	}
	if err == nil {
		err = presetLevels(disk, path, f.Levels)
	}
	if err == nil && f.InitialControllers != nil {
		err = vfs.WriteAtomic(disk, filepath.Join(path, controllersFile), []byte(*f.InitialControllers+"\n"))
	}
	if err == nil { // last, since it says that the directory is formatted
		err = vfs.WriteAtomic(disk, filepath.Join(path, presetFile), []byte(f.ClusterID+"\n"))
	}
	if err != nil {
		return unusable(path, err)
	}
	return nil
}

// maxPresetBytes bounds the files of the preset id and controllers, which have one line each.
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

// PresetSettings returns the settings that [Preset] has recorded in path.
func PresetSettings(disk vfs.FS, path string) ([]source.Value, error) {
	file := filepath.Join(path, controllersFile)
	text, err := textfile.ReadOn(disk, file, maxPresetBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, unusable(path, err)
	}
	return []source.Value{{Name: config.InitialControllersSetting, Text: strings.TrimSpace(text), Origin: file}}, nil
}
