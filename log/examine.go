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

// Examination is what reading every batch of a stopped node's logs has shown.
type Examination struct {
	// Logs are sorted by name. They include those that only the checkpoint knows.
	Logs []*Examined
	// Checkpoint is set if the checkpoint is missing, or has lost more than a torn last frame.
	Checkpoint *DamageError

	store *Store // never running
}

// Examined is the state of one log.
type Examined struct {
	// Name is that of its directory. ID is zero if nothing says whose that is.
	Name       string
	ID         ID
	Assignment Assignment
	// Damage is the first fault, or nil. A tail that a power loss may have torn is none.
	Damage *DamageError
	// Missing says that the directory is gone.
	Missing bool
	// The log begins at Start, and is sound from First up to End. First is past Start if the first segments are
	// missing. Reached is the highest end that the log is known to have had.
	Start, First, End, Reached record.Offset
	// SoundBytes lie before the first bad batch, and Bytes are all that the segments hold.
	SoundBytes, Bytes int64
	// These are the highest in the sound batches, or -1.
	LeaderEpoch record.Epoch
	ProducerID  int64

	saved    progress
	segments []storedSegment
	last     int      // the segment in which the sound part ends
	end      boundary // in that segment
}

type storedSegment struct {
	base record.Offset
	name string
	size int64
}

// Examine checks the logs in a data directory and changes nothing. It shows each sound batch to visit.
func Examine(ctx context.Context, disk vfs.FS, dir string, visit func(ID, record.Batch)) (*Examination, error) {
	s := &Store{
		fs: disk, dir: dir, logger: slog.New(slog.DiscardHandler), files: newFileCache(disk, 0),
		leftovers: map[key]struct{}{}, directories: map[string]ID{}, assignments: map[ID]storedAssignment{},
	}
	x := &Examination{store: s}
	if err := x.list(); err != nil {
		return nil, fmt.Errorf("listing the logs in %s: %w", dir, err)
	}
	for _, e := range x.Logs {
		if err := e.examine(ctx, s, visit); err != nil {
			return nil, fmt.Errorf("reading %s: %w", filepath.Join(dir, e.Name), err)
		}
	}
	return x, nil
}

// Named returns the log that has the given directory name, or nil.
func (x *Examination) Named(name string) *Examined {
	i, found := slices.BinarySearchFunc(x.Logs, name, func(e *Examined, name string) int { return cmp.Compare(e.Name, name) })
	if !found {
		return nil
	}
	return x.Logs[i]
}

// LastEntry is as [Store.LastEntry].
func (x *Examination) LastEntry(directory [16]byte) (string, uint64) {
	return x.store.LastEntry(directory)
}

func (x *Examination) list() (err error) {
	s := x.store
	s.checkpoint, err = loadCheckpoint(s.fs, filepath.Join(s.dir, checkpointName), s.logger)
	if err != nil {
		return err
	}
	if err := s.list(); err != nil {
		return err
	}
	logs := map[string]*Examined{}
	for _, p := range s.checkpoint.all() {
		if p.vouches() {
			logs[p.id.String()] = &Examined{Name: p.id.String(), ID: p.id, Missing: true, saved: p}
		}
	}
	for name, id := range s.directories {
		logs[name] = &Examined{Name: name, ID: id, Assignment: s.Assignment(id), saved: s.checkpoint.get(id.key())}
	}
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		x.Logs = append(x.Logs, logs[name])
	}
	return x.checkCheckpoint()
}

func (x *Examination) checkCheckpoint() error {
	path := x.store.checkpoint.path
	data, err := vfs.ReadFile(x.store.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		if len(x.Logs) > 0 {
			x.Checkpoint = &DamageError{path, 0, fs.ErrNotExist}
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
	// The first frame is synced before the file gets its name, and each later one before the next is written.
	damaged := len(rest) == len(data)
	for pos, used := 1, len(bytes.TrimRight(rest, "\x00")); pos < used && !damaged; pos++ {
		_, _, err := splitFrame(rest[pos:])
		damaged = err == nil
	}
	if damaged {
		x.Checkpoint = &DamageError{path, int64(len(data) - len(rest)), errBadFrame}
	}
	return nil
}

func (e *Examined) examine(ctx context.Context, s *Store, visit func(ID, record.Batch)) error {
	dir := filepath.Join(s.dir, e.Name)
	e.LeaderEpoch, e.ProducerID, e.Start = record.NoEpoch, -1, e.saved.start
	if !e.Missing {
		if err := e.listSegments(s.fs, dir); err != nil {
			return err
		}
	}
	e.First, e.End, e.Reached = e.Start, e.Start, max(e.Start, e.saved.synced.offset)
	if len(e.segments) == 0 {
		e.Damage = &DamageError{dir, 0, errors.New("the directory is missing, or has no segment")}
		return nil
	}
	if first := e.segments[0]; first.base > e.Start && e.vouched() {
		e.First = first.base
		e.Damage = &DamageError{filepath.Join(dir, segmentName(e.Start)), 0, fs.ErrNotExist}
	}
	err := e.scan(ctx, s, dir, visit)
	bad, isDamage := errors.AsType[*DamageError](err)
	if err != nil && !isDamage {
		return err
	}
	e.End = max(e.end.offset, e.First)
	e.Reached = max(e.Reached, e.End, e.segments[len(e.segments)-1].base)
	switch {
	case e.Damage != nil:
	case bad != nil && (e.saved == progress{} || e.synced(e.last, e.end.pos)):
		e.Damage = bad // without an entry in the checkpoint, nothing shows that it is a tear
	case e.synced(e.last, e.end.pos):
		e.Damage = &DamageError{filepath.Join(dir, e.segments[e.last].name), e.end.pos,
			fmt.Errorf("the log ends at offset %d, but it was synced up to %d", e.End, e.saved.synced.offset)}
	case e.ID == ID{}:
		e.Damage = &DamageError{filepath.Join(dir, identityName), 0, errBadFrame}
	}
	return nil
}

// vouched reports whether the checkpoint vouches for any batch from the start on.
func (e *Examined) vouched() bool { return e.saved.vouches() && e.saved.synced.offset > e.Start }

// synced reports whether a position in the i-th segment lies before the synced point.
func (e *Examined) synced(i int, pos int64) bool {
	base, point := e.segments[i].base, e.saved.synced
	return e.vouched() && (base < point.base || base == point.base && pos < point.pos)
}

// listSegments finds the segments as recovery would leave them, having finished a swap or a deletion.
func (e *Examined) listSegments(disk vfs.FS, dir string) error {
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
	if len(bases) > 0 && !hasStart && !e.saved.vouches() {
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

// scan moves the end of the sound part up to the first fault, which it returns.
func (e *Examined) scan(ctx context.Context, s *Store, dir string, visit func(ID, record.Batch)) error {
	for i, seg := range e.segments {
		w := window{files: s.files, file: &file{path: filepath.Join(dir, seg.name)}, size: seg.size, ahead: scanRead}
		e.last, e.end = i, boundary{offset: seg.base}
		err := e.scanSegment(ctx, &w, visit)
		s.files.retire(w.file)
		e.SoundBytes += e.end.pos
		if err != nil {
			return err
		}
		if i+1 < len(e.segments) && e.end.offset != e.segments[i+1].base {
			return w.damage(e.end.pos, fmt.Errorf("the segment ends at offset %d, but the next starts at %d", e.end.offset, e.segments[i+1].base))
		}
	}
	return nil
}

func (e *Examined) scanSegment(ctx context.Context, w *window, visit func(ID, record.Batch)) error {
	// No checksum covers a batch's offset or epoch, so one that is too high shows only at the next batch.
	// The last batch is therefore in doubt if it made a jump.
	sure, sureEpoch := e.end, e.LeaderEpoch
	for e.end.pos < w.size {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := w.batch(e.end, e.LeaderEpoch)
		if err != nil {
			if w.checksumHolds(e.end.pos) {
				e.end, e.LeaderEpoch = sure, sureEpoch
			}
			return err
		}
		if limit, limited := e.offsetLimit(); limited && b.NextOffset() > limit {
			return w.damage(e.end.pos, fmt.Errorf("a batch claims to end at offset %d, in data that ends at %d", b.NextOffset(), limit))
		}
		if err := e.saved.checkEpoch(b); err != nil && e.synced(e.last, e.end.pos) {
			return w.damage(e.end.pos, err)
		}
		sure, sureEpoch = e.end, e.LeaderEpoch
		e.end = e.end.after(b)
		if b.BaseOffset() == sure.offset && b.LeaderEpoch() == sureEpoch {
			sure = e.end
		}
		e.LeaderEpoch = b.LeaderEpoch()
		e.ProducerID = max(e.ProducerID, b.ProducerID())
		visit(e.ID, b)
	}
	return nil
}

// offsetLimit returns the offset by which the batch at the end of the sound part must end, if one is known.
func (e *Examined) offsetLimit() (record.Offset, bool) {
	if e.last+1 < len(e.segments) {
		return e.segments[e.last+1].base, true
	}
	return e.saved.synced.offset, e.synced(e.last, e.end.pos)
}

// checksumHolds reports whether a batch with a valid CRC lies at a position.
func (w *window) checksumHolds(pos int64) bool {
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
