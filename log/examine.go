package log

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Report is the result of reading every batch of a stopped node's logs.
type Report struct {
	// Logs are sorted by name. They include those that only the checkpoint knows.
	Logs []*Findings
	// Checkpoint is set if the checkpoint is missing, or has lost more than a torn last frame.
	Checkpoint *DamageError

	manager *Manager // its goroutines are never started
}

// Findings is what [Examine] found out about one log.
type Findings struct {
	// Name is the name of the log's directory. ID is zero if no file says which partition the directory belongs to.
	Name       string
	ID         ID
	Assignment Assignment
	// Damage is the first fault, or nil. A tail that a power loss may have torn does not count as damage.
	Damage *DamageError
	// Missing says that the directory is gone.
	Missing bool
	// Start is the log start offset, and the log is intact from First up to End. First is greater than Start if the
	// first segments are missing. Reached is the highest end offset that the log is known to have had.
	Start, First, End, Reached record.Offset
	// IntactBytes counts the bytes before the first bad batch, and Bytes counts all bytes in the segments.
	IntactBytes, Bytes int64
	// LeaderEpoch and ProducerID are the highest in the intact batches, or -1.
	LeaderEpoch record.Epoch
	ProducerID  int64

	saved    checkpointEntry
	segments []storedSegment
	last     int      // the segment in which the intact part ends
	end      boundary // where the intact part ends in that segment
}

type storedSegment struct {
	base record.Offset
	name string
	size int64
}

// Examine checks the logs in a data directory and changes nothing. It passes each intact batch to onBatch.
func Examine(ctx context.Context, disk vfs.FS, dir string, onBatch func(ID, record.Batch)) (*Report, error) {
	m := &Manager{
		fs: disk, dir: dir, logger: slog.New(slog.DiscardHandler), files: newFileCache(disk, 0),
		leftovers: map[partitionKey]struct{}{}, directories: map[string]ID{}, assignments: map[ID]storedAssignment{},
	}
	r := &Report{manager: m}
	if err := r.list(); err != nil {
		return nil, fmt.Errorf("listing the logs in %s: %w", dir, err)
	}
	for _, e := range r.Logs {
		if err := e.examine(ctx, m, onBatch); err != nil {
			return nil, fmt.Errorf("reading %s: %w", filepath.Join(dir, e.Name), err)
		}
	}
	return r, nil
}

// Named returns the log that has the given directory name, or nil.
func (r *Report) Named(name string) *Findings {
	i, found := slices.BinarySearchFunc(r.Logs, name, func(e *Findings, name string) int { return cmp.Compare(e.Name, name) })
	if !found {
		return nil
	}
	return r.Logs[i]
}

// LastEntry returns what [Manager.LastEntry] would return for this data directory.
func (r *Report) LastEntry(directory [16]byte) (string, uint64) {
	return r.manager.LastEntry(directory)
}

func (r *Report) list() (err error) {
	m := r.manager
	m.checkpoint, err = loadCheckpoint(m.fs, filepath.Join(m.dir, checkpointName), m.logger)
	if err != nil {
		return err
	}
	if err := m.list(); err != nil {
		return err
	}
	logs := map[string]*Findings{}
	for _, p := range m.checkpoint.all() {
		if p.hasSyncedData() {
			logs[p.id.String()] = &Findings{Name: p.id.String(), ID: p.id, Missing: true, saved: p}
		}
	}
	for name, id := range m.directories {
		logs[name] = &Findings{Name: name, ID: id, Assignment: m.Assignment(id), saved: m.checkpoint.get(id.key())}
	}
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		r.Logs = append(r.Logs, logs[name])
	}
	return r.checkCheckpoint()
}

func (r *Report) checkCheckpoint() error {
	path := r.manager.checkpoint.path
	data, err := vfs.ReadFile(r.manager.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		if len(r.Logs) > 0 {
			r.Checkpoint = &DamageError{path, 0, fs.ErrNotExist}
		}
		return nil
	}
	if err != nil {
		return err
	}
	rest := data
	for err == nil {
		var next []byte
		_, next, err = splitFrame(rest)
		if err == nil {
			rest = next
		}
	}
	// The first frame is synced before the file gets its name, and each later frame before the next is written. A crash
	// can therefore tear only the last frame: a bad first frame, or a good frame after a bad one, is damage.
	damaged := len(rest) == len(data)
	for pos, used := 1, len(bytes.TrimRight(rest, "\x00")); pos < used && !damaged; pos++ {
		_, _, err := splitFrame(rest[pos:])
		damaged = err == nil
	}
	if damaged {
		r.Checkpoint = &DamageError{path, int64(len(data) - len(rest)), errBadFrame}
	}
	return nil
}

func (e *Findings) examine(ctx context.Context, m *Manager, onBatch func(ID, record.Batch)) error {
	dir := filepath.Join(m.dir, e.Name)
	e.LeaderEpoch, e.ProducerID, e.Start = record.NoEpoch, -1, e.saved.start
	if !e.Missing {
		if err := e.listSegments(m.fs, dir); err != nil {
			return err
		}
	}
	e.First, e.End, e.Reached = e.Start, e.Start, max(e.Start, e.saved.recoveryPoint.offset)
	if len(e.segments) == 0 {
		e.Damage = &DamageError{dir, 0, errors.New("the directory is missing, or has no segment")}
		return nil
	}
	if first := e.segments[0]; first.base > e.Start && e.hasSyncedData() {
		e.First = first.base
		e.Damage = &DamageError{filepath.Join(dir, segmentName(e.Start)), 0, fs.ErrNotExist}
	}
	err := e.scan(ctx, m, dir, onBatch)
	bad, isDamage := errors.AsType[*DamageError](err)
	if err != nil && !isDamage {
		return err
	}
	e.End = max(e.end.offset, e.First)
	e.Reached = max(e.Reached, e.End, e.segments[len(e.segments)-1].base)
	switch {
	case e.Damage != nil:
	case bad != nil && (e.saved == checkpointEntry{} || e.synced(e.last, e.end.pos)):
		e.Damage = bad // without a checkpoint entry, nothing shows that this is only a torn tail
	case e.synced(e.last, e.end.pos):
		e.Damage = &DamageError{filepath.Join(dir, e.segments[e.last].name), e.end.pos,
			fmt.Errorf("the log ends at offset %d, but it was synced up to %d", e.End, e.saved.recoveryPoint.offset)}
	case e.ID == ID{}:
		e.Damage = &DamageError{filepath.Join(dir, identityName), 0, errBadFrame}
	}
	return nil
}

// hasSyncedData reports whether the checkpoint says that any batch at or after Start was synced.
func (e *Findings) hasSyncedData() bool {
	return e.saved.hasSyncedData() && e.saved.recoveryPoint.offset > e.Start
}

// synced reports whether a position in the i-th segment lies before the recovery point.
func (e *Findings) synced(i int, pos int64) bool {
	base, point := e.segments[i].base, e.saved.recoveryPoint
	return e.hasSyncedData() && (base < point.base || base == point.base && pos < point.pos)
}

// listSegments finds the segments as recovery would leave them after finishing an interrupted swap or deletion.
func (e *Findings) listSegments(disk vfs.FS, dir string) error {
	entries, err := disk.List(dir)
	if err != nil {
		return err
	}
	names := map[record.Offset]string{}
	var swaps []swap
	var hasStart bool
	for _, entry := range entries {
		if start, ok := parseOffsetName(entry.Name, startSuffix); ok {
			e.Start, hasStart = start, true
		} else if base, ok := parseOffsetName(entry.Name, segmentSuffix); ok {
			names[base] = entry.Name
		} else if s, ok := parseSwapName(entry.Name); ok {
			swaps = append(swaps, s)
		}
	}
	for _, s := range swaps {
		maps.DeleteFunc(names, func(base record.Offset, _ string) bool { return base > s.base && base < s.end })
		names[s.base] = s.name()
	}
	bases := slices.Sorted(maps.Keys(names))
	if len(bases) > 0 && !hasStart && !e.saved.hasSyncedData() {
		e.Start = bases[0]
	}
	for len(bases) > 1 && bases[1] <= e.Start {
		bases = bases[1:]
	}
	for _, base := range bases {
		size, err := sizeOf(disk, filepath.Join(dir, names[base]))
		if err != nil {
			return err
		}
		e.segments = append(e.segments, storedSegment{base, names[base], size})
		e.Bytes += size
	}
	return nil
}

func sizeOf(disk vfs.FS, path string) (int64, error) {
	f, err := disk.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Size()
}

// scan reads the segments up to the first fault, which it returns, and records where the intact part ends.
func (e *Findings) scan(ctx context.Context, m *Manager, dir string, onBatch func(ID, record.Batch)) error {
	for i, seg := range e.segments {
		w := segmentReader{files: m.files, file: &file{path: filepath.Join(dir, seg.name)}, size: seg.size, readAhead: scanRead}
		e.last, e.end = i, boundary{offset: seg.base}
		err := e.scanSegment(ctx, &w, onBatch)
		m.files.retire(w.file)
		e.IntactBytes += e.end.pos
		if err != nil {
			return err
		}
		if i+1 < len(e.segments) && e.end.offset != e.segments[i+1].base {
			return w.damage(e.end.pos,
				fmt.Errorf("the segment ends at offset %d, but the next starts at %d", e.end.offset, e.segments[i+1].base))
		}
	}
	return nil
}

func (e *Findings) scanSegment(ctx context.Context, w *segmentReader, onBatch func(ID, record.Batch)) error {
	// The CRC covers neither a batch's offset nor its epoch, so a value that is too high shows only at the next batch.
	// If that happens after a batch whose offset or epoch jumped, that earlier batch is not counted as intact either.
	certain, certainEpoch := e.end, e.LeaderEpoch
	for e.end.pos < w.size {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := w.batch(e.end, e.LeaderEpoch)
		if err != nil {
			if w.hasValidCRC(e.end.pos) {
				e.end, e.LeaderEpoch = certain, certainEpoch
			}
			return err
		}
		if limit, limited := e.offsetLimit(); limited && b.NextOffset() > limit {
			return w.damage(e.end.pos, fmt.Errorf("a batch claims to end at offset %d, in data that ends at %d", b.NextOffset(), limit))
		}
		if err := e.saved.checkEpoch(b); err != nil && e.synced(e.last, e.end.pos) {
			return w.damage(e.end.pos, err)
		}
		certain, certainEpoch = e.end, e.LeaderEpoch
		e.end = e.end.after(b)
		if b.BaseOffset() == certain.offset && b.LeaderEpoch() == certainEpoch {
			certain = e.end
		}
		e.LeaderEpoch = b.LeaderEpoch()
		e.ProducerID = max(e.ProducerID, b.ProducerID())
		onBatch(e.ID, b)
	}
	return nil
}

// offsetLimit returns the highest offset at which the next batch may end, if one is known.
func (e *Findings) offsetLimit() (record.Offset, bool) {
	if e.last+1 < len(e.segments) {
		return e.segments[e.last+1].base, true
	}
	return e.saved.recoveryPoint.offset, e.synced(e.last, e.end.pos)
}

// hasValidCRC reports whether a batch with a valid CRC lies at a position.
func (w *segmentReader) hasValidCRC(pos int64) bool {
	if w.size-pos < record.HeaderSize {
		return false
	}
	header, err := w.bytes(pos, record.HeaderSize)
	if err != nil {
		return false
	}
	size := record.Batch(header).Size()
	if size < record.HeaderSize || int64(size) > w.size-pos {
		return false
	}
	data, err := w.bytes(pos, size)
	return err == nil && record.Batch(data).Verify() == nil
}
