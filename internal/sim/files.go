package sim

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

func partitionDir(topic string, index int32) string {
	return filepath.Join(DataDir, fmt.Sprintf("%s-%d", topic, index))
}

// Segments returns the paths of a partition's segment files, in order. A compacted segment that is committed
// but not yet in place stands for those that it replaces, as it does in a recovery.
func (m *Machine) Segments(topic string, partition int32) (paths []string, err error) {
	dir := partitionDir(topic, partition)
	entries, err := m.Disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var replacedBelow string // a swap sorts before the segment of its own base
	for _, e := range entries {
		if span, swap := strings.CutSuffix(e.Name, ".swap"); swap {
			_, replacedBelow, _ = strings.Cut(span, "-")
		} else if !strings.HasSuffix(e.Name, ".log") || e.Name < replacedBelow {
			continue
		}
		paths = append(paths, filepath.Join(dir, e.Name))
	}
	return paths, err
}

// Batches returns the whole batches in a partition's segment files.
func (m *Machine) Batches(topic string, partition int32) (batches []record.Batch, err error) {
	paths, err := m.Segments(topic, partition)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := vfs.ReadFile(m.Disk, path)
		if err != nil {
			return nil, err
		}
		for len(data) > 0 {
			var b record.Batch
			b, data, err = record.Split(data)
			if err != nil {
				return batches, nil // a torn tail is no part of the log
			}
			batches = append(batches, b)
		}
	}
	return batches, nil
}
