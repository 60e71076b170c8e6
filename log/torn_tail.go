package log

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// tailSuffix marks a copy of a segment from its damage on.
	tailSuffix = ".tail" + segmentSuffix
	// plausibleGap is how far past the log end offset a base offset may lie for its bytes to count as the header of a
	// later batch.
	plausibleGap = 1 << 40
)

// truncateTail removes everything after the last good batch, which is in the segment with the index last. The recovery
// point may be lost or out of date, so anything that looks like more than a torn last write is set aside.
func (r *recovery) truncateTail(last int) error {
	seg := r.segments[last]
	followed, err := r.batchesFollow(last)
	if err != nil {
		return err
	}
	incomplete := r.manager.checkpoint.incomplete
	if followed || incomplete {
		err = r.setAsideTail(last)
		// If there is no room to set the tail aside, recovery fails only when readable batches follow and the
		// checkpoint cannot show that they were unsynced.
		noRoom := vfs.IsFull(err) || errors.Is(err, setaside.ErrTooMany)
		mustKeep := followed && (incomplete || r.saved == checkpointEntry{})
		switch {
		case err == nil:
			return r.truncateFiles(last, seg.end.pos)
		case mustKeep || !noRoom:
			return err
		}
		r.manager.logger.Warn("there is no room to set a torn tail aside", "file", seg.file.path, "error", err)
	}
	r.manager.logger.Warn("cutting a torn tail", "file", seg.file.path, "position", seg.end.pos, "offset", seg.end.offset)
	return r.truncateFiles(last, seg.end.pos)
}

// batchesFollow reports whether later segments hold anything, or the header of a whole batch follows the bad one. It
// tries every position, as the bad batch's length may be what is wrong.
func (r *recovery) batchesFollow(last int) (bool, error) {
	if slices.ContainsFunc(r.sizes[last+1:], func(size int64) bool { return size > 0 }) {
		return true, nil
	}
	end := r.segments[last].end
	w := segmentReader{files: r.manager.files, file: r.segments[last].file, size: r.sizes[last], readAhead: scanRead}
	for pos := end.pos + 1; pos+record.HeaderSize <= w.size; pos++ {
		data, err := w.bytes(pos, record.HeaderSize)
		if err != nil {
			return false, err
		}
		b := record.Batch(data)
		whole := b.Magic() == 2 && b.Size() >= record.HeaderSize && int64(b.Size()) <= w.size-pos
		if whole && b.BaseOffset() > end.offset && b.BaseOffset()-end.offset < plausibleGap {
			return true, nil
		}
	}
	return false, nil
}

// setAsideTail copies the rest of a segment to the set-aside folder, and moves the later segments there.
func (r *recovery) setAsideTail(last int) error {
	const reason = "they begin with a bad or missing batch, and may have been synced"
	disk, seg := r.manager.fs, r.segments[last]
	for _, later := range r.segments[last+1:] {
		if err := r.manager.files.with(later.file, vfs.File.Sync); err != nil {
			return err
		}
	}
	kept, err := setaside.Reserve(disk, r.manager.dir, r.id.String(), reason)
	if err != nil {
		return err
	}
	err = vfs.MkdirDurable(disk, kept)
	if err == nil && seg.end.pos < r.sizes[last] {
		err = vfs.CopyDurable(disk, seg.file.path, seg.end.pos, filepath.Join(kept, offsetName(seg.end.offset, tailSuffix)))
	}
	if err != nil {
		return errors.Join(err, disk.RemoveAll(kept))
	}
	r.manager.logger.Warn("records are set aside: "+reason, "partition", r.id.String(), "from", seg.end.offset, "kept", kept)
	return r.dropSegmentsAfter(last, func(string) error { return r.moveSegment(r.active().base, kept) })
}
