package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

// From format 2 on, the marker has the CRC-32 (IEEE) of the whole checkpoint file. The checkpoint says how far each
// log reaches, and a log that falls short of it is damaged, so the marker describes every log.
const (
	epochLine      = "broker.epoch=%d\n"
	checkpointLine = "checkpoint.crc32=%08x\n"
)

// CleanStop is the result of checking the marker that a clean stop leaves.
type CleanStop struct {
	// Epoch is the broker epoch of the run that left the marker. It is -1 if no marker can be read, or if the logs'
	// checkpoint is not the one that it describes.
	Epoch int64
	// Marked says that there is a marker of format 2, whether or not it matches the checkpoint.
	Marked bool
}

// CleanStop reads the marker, and checks it against the logs' checkpoint.
func (d *Dir) CleanStop() CleanStop {
	stop := CleanStop{Epoch: -1}
	data, err := vfs.ReadFile(d.fs, filepath.Join(d.path, cleanStopFile))
	if err != nil {
		return stop
	}
	epoch := decodeCleanStop(data)
	formatOne := bytes.Equal(data, encodeFormatOneStop(epoch))
	stop.Marked = epoch >= 0 && !formatOne

	sum, found, err := d.checkpointSum()
	// A marker of format 1 describes no checkpoint, but without one nothing would notice a short log.
	if formatOne && found || err == nil && bytes.Equal(data, encodeCleanStop(epoch, sum)) {
		stop.Epoch = epoch
	}
	return stop
}

// MarkCleanStop records that everything written under the broker epoch is durable. The logs must be closed.
func (d *Dir) MarkCleanStop(brokerEpoch int64) error {
	sum, _, err := d.checkpointSum()
	if err != nil {
		return unusable(d.path, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.identity.format == 1 {
		return d.write(cleanStopFile, encodeFormatOneStop(brokerEpoch))
	}
	return d.write(cleanStopFile, encodeCleanStop(brokerEpoch, sum))
}

// ClearCleanStop removes the marker, which a new registration has outdated. An outdated marker that is found later
// therefore shows that the directory was restored to an older state. In format 1 the marker stays.
func (d *Dir) ClearCleanStop() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.identity.format == 1 {
		return nil
	}
	err := d.fs.Remove(filepath.Join(d.path, cleanStopFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.fs.SyncDir(d.path)
}

// checkpointSum treats a missing checkpoint as an empty one, because a broker that has never stored a record has none.
func (d *Dir) checkpointSum() (sum uint32, found bool, err error) {
	data, err := vfs.ReadFile(d.fs, filepath.Join(d.path, checkpointFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	return crc32.ChecksumIEEE(data), err == nil, err
}

func encodeCleanStop(brokerEpoch int64, checkpointSum uint32) []byte {
	return withChecksum(fmt.Appendf(nil, epochLine+checkpointLine, brokerEpoch, checkpointSum))
}

// decodeCleanStop returns -1 for anything but the exact bytes of a marker of either format.
func decodeCleanStop(data []byte) int64 {
	var epoch int64
	var sum uint32
	_, _ = fmt.Sscanf(string(data), epochLine+checkpointLine, &epoch, &sum) // What fails to parse fails the comparisons.
	if bytes.Equal(data, encodeCleanStop(epoch, sum)) || bytes.Equal(data, encodeFormatOneStop(epoch)) {
		return epoch
	}
	return -1
}

func encodeFormatOneStop(brokerEpoch int64) []byte {
	return withChecksum(fmt.Appendf(nil, epochLine, brokerEpoch))
}
