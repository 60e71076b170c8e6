package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config/release"
)

// levelsFile holds the levels of features for a cluster that has yet to be founded, as a line NAME=LEVEL for each.
const levelsFile = "feature-levels"

// presetLevels also replaces what an unfinished [Preset] has left.
func presetLevels(disk vfs.FS, path string, levels release.Levels) error {
	file := filepath.Join(path, levelsFile)
	if len(levels) == 0 {
		return removeIfPresent(disk, file)
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		text = fmt.Appendf(text, "%s=%d\n", name, levels[name])
	}
	return vfs.WriteAtomic(disk, file, text)
}

// PresetLevels returns the levels that [Preset] has recorded in path. They are valid for the newest release, so that the
// directory opens as any.
func PresetLevels(disk vfs.FS, path string) (release.Levels, error) {
	file := filepath.Join(path, levelsFile)
	text, err := textfile.ReadOn(disk, file, maxPresetBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, unusable(path, err)
	}
	levels, err := release.Newest.ParseLevels(strings.Fields(text))
	if err != nil {
		return nil, fmt.Errorf("%s %w, or remove that file", file, err)
	}
	return levels, nil
}
