package broker

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/kserve-broker/kserve/base/vfs"
)

// explainStop says what a full disk has done to a stop, given whether every log was synced. The stop cannot use the
// checkpoint's reserved space: that is kept for the deletions that make room, and the clean-stop marker needs a new file anyway.
func explainStop(err error, dir string, synced bool) error {
	const remedy = "start the node again, which works on a full disk, and then delete topics or records, or grow the file system"
	switch {
	case !vfs.IsFull(err):
		return err
	case !synced:
		return fmt.Errorf("the disk of %s is full (%w), so the latest records may survive only on other replicas: %s", dir, err, remedy)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause
	}
	return fmt.Errorf("every record is safe on disk, but the stop counts as unclean, as the disk of %s is full (%w): %s", dir, err, remedy)
}
