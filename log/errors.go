package log

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

var (
	// ErrOffline reports a log whose files are in an unknown state. Close it and open it again.
	ErrOffline = errcode.New(kerr.KafkaStorageError, "the log is offline until it is recovered")
	// ErrNoRoomForCheckpoint reports a manager that has closed with every log synced, on a disk too full to record that.
	ErrNoRoomForCheckpoint = errors.New("no room for the checkpoint")
	// ErrClosed reports a log that was closed or deleted, or a closed manager.
	ErrClosed = errcode.New(kerr.NotLeaderForPartition, "the log is closed")
	// ErrTruncated reports a [Range] whose bytes were removed by a truncation.
	ErrTruncated = errcode.New(kerr.NotLeaderForPartition, "the log was truncated during the read")
	// ErrNewerEpoch reports a copied batch from a later leader epoch than the fetch that brought it.
	ErrNewerEpoch = errcode.New(kerr.UnknownLeaderEpoch, "a batch is newer than the leader epoch of its fetch")
)

// DamageError reports that data which had been synced is now missing or wrong.
type DamageError struct {
	File     string
	Position int64
	Cause    error
}

func (e *DamageError) Error() string {
	dir := filepath.Dir(e.File)
	if _, isDirectory := parsePartitionName(filepath.Base(e.File)); !isDirectory {
		dir = filepath.Dir(dir)
	}
	return e.Fault() + ": it is copied again if another replica can lead; otherwise, " + config.RepairAdvice(dir)
}

// Fault returns the error's text without the remedy.
func (e *DamageError) Fault() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v", e.File, e.Position, e.Cause)
}

// Unwrap puts KAFKA_STORAGE_ERROR ahead of any code that the cause carries.
func (e *DamageError) Unwrap() []error { return []error{kerr.KafkaStorageError, e.Cause} }

// diskError is a failed disk operation on one log.
type diskError struct {
	id    ID
	doing string
	cause error
}

func (e *diskError) Error() string {
	return fmt.Sprintf("partition %s: %s: %v", e.id, e.doing, e.cause)
}

func (e *diskError) Unwrap() []error { return []error{kerr.KafkaStorageError, e.cause} }
