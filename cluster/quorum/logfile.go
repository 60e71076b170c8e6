package quorum

// The quorum keeps one file, metadata.log: frames from position 0, then space that is allocated
// but unused.
//
//	frame:  length     uint32, big-endian: of the body, never 0
//	        head CRC   uint32: CRC-32C of the frame's position (uint64, big-endian) and the length
//	        body CRC   uint32: the same CRC, continued over the body
//	        body       in the encoding of package wire
//
//	first body:  format version (1), cluster {id, initial voters' Raft ids}, own Raft id,
//	             snapshot {index, term, voters, learners, outgoing voters, next learners, state},
//	             update
//	later body:  update
//	update:      term, vote, commit index, entries [{index, term, type, data}]
//
// An entry's type is 0 for the Machine's data and 2 for Raft's ConfChangeV2, as protobuf. An
// update's entries replace all earlier ones from their first index on.
//
// The first frame is synced before the file gets its name, and each later frame before the next is
// written, so only the last of the later frames can be torn. Any other bad frame is damage. Since
// the CRCs cover the position, a frame inside an entry's data or in a misplaced block is not valid.
// Compaction writes a new first frame to metadata.log.tmp and renames that, or on a full disk uses metadata.log.spare.
//
// A file that has lost whole frames at its end looks sound. Only the checkpoint tells it from one
// whose last frame was torn before its sync.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
)

const (
	logName       = "metadata.log"
	tmpSuffix     = ".tmp"
	formatVersion = 1
	frameHead     = 12
)

// logFile reads and writes metadata.log. Each of its methods can be retried after an error.
type logFile struct {
	fs   vfs.FS
	dir  string
	path string

	file          vfs.File // opened on demand
	first         int64    // size of the first frame
	end           int64    // position after the last frame
	allocated     int64
	dirDirty      bool   // the directory needs a sync, without which the file may vanish
	unsyncedFrame []byte // the last frame found at the start, until it has been synced again

	spare      int64 // the size of the spare, as far as it is known
	capacity   int64 // the size to allocate for a new file; 0 while no node runs on the file
	swapFailed bool  // the path may name either the file or its spare, so the log must be rewritten
}

// openLogFile reads the file and changes nothing. The contents are nil if there is no file. If the file is damaged,
// it returns a [*LogError] together with the contents of the frames before the damage.
func openLogFile(disk vfs.FS, dir string) (*logFile, *contents, error) {
	f := &logFile{fs: disk, dir: dir, path: filepath.Join(dir, logName), dirDirty: true}
	data, err := vfs.ReadSwapped(disk, f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the metadata log %s: %w", f.path, err)
	}
	c, err := f.parse(data)
	return f, c, err
}

func (f *logFile) parse(data []byte) (*contents, error) {
	body := frameAt(data, 0)
	if body == nil {
		return nil, f.damaged(0, "the first frame fails its checksum")
	}
	c := new(contents)
	err := wire.Decode(body, c)
	if c.version > formatVersion {
		return nil, fmt.Errorf("%s has format %d, but this kserve reads only format %d: run a newer release",
			f.path, c.version, formatVersion)
	}
	if err != nil || !c.cluster.valid() || !c.consistent() {
		return nil, f.damaged(0, "the first frame makes no sense")
	}
	end := frameHead + len(body)
	f.first = int64(end)
	var last []byte
	for body = frameAt(data, end); body != nil; body = frameAt(data, end) {
		var u update
		if wire.Decode(body, &u) != nil || !c.merge(u) {
			return c, f.damaged(end, "the frame does not follow from those before it")
		}
		last = data[end : end+frameHead+len(body)]
		end += len(last)
	}
	for pos, used := end+1, usedLength(data); pos < used; pos++ {
		if frameAt(data, pos) != nil {
			return c, f.damaged(end, fmt.Sprintf("the frame fails its checksum, but a valid one follows at byte %d", pos))
		}
	}
	f.end, f.allocated, f.unsyncedFrame = int64(end), int64(len(data)), bytes.Clone(last)
	return c, nil
}

func (f *logFile) damaged(pos int, cause string) error {
	return logError(f.dir, "%s is damaged at byte %d: %s", f.path, pos, cause)
}

// usedLength returns the length of data without most of its trailing zeros.
func usedLength(data []byte) int {
	var zeros [256]byte
	for bytes.HasSuffix(data, zeros[:]) {
		data = data[:len(data)-len(zeros)]
	}
	return len(data)
}

func headCRC(pos int64, length uint32) uint32 {
	salt := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, 12), uint64(pos)), length)
	return extendCRC(0, salt)
}

func extendCRC(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
}

// frameAt returns the body of the frame at pos, or nil if no valid frame starts there.
func frameAt(data []byte, pos int) []byte {
	if len(data)-pos <= frameHead {
		return nil
	}
	head, rest := data[pos:pos+frameHead], data[pos+frameHead:]
	length := binary.BigEndian.Uint32(head)
	if length == 0 || int64(length) > int64(len(rest)) {
		return nil
	}
	crc := headCRC(int64(pos), length)
	if crc != binary.BigEndian.Uint32(head[4:]) || extendCRC(crc, rest[:length]) != binary.BigEndian.Uint32(head[8:]) {
		return nil
	}
	return rest[:length]
}

func encodeFrame(pos int64, body wire.Struct) ([]byte, error) {
	frame := wire.Append(make([]byte, frameHead, 256), body)
	length := int64(len(frame) - frameHead)
	if length > math.MaxUint32 {
		return nil, fmt.Errorf("%d bytes of metadata do not fit in one frame", length)
	}
	crc := headCRC(pos, uint32(length))
	binary.BigEndian.PutUint32(frame, uint32(length))
	binary.BigEndian.PutUint32(frame[4:], crc)
	binary.BigEndian.PutUint32(frame[8:], extendCRC(crc, frame[frameHead:]))
	return frame, nil
}

// syncRecovered makes everything that openLogFile has read durable. It writes the last frame again, because the
// previous process may have died after a failed sync, and no later sync would cover those pages.
func (f *logFile) syncRecovered() error {
	_ = f.fs.Remove(f.path + tmpSuffix) // left by a compaction that was cut short, if there at all
	if err := vfs.SettleSwap(f.fs, f.path); err != nil {
		return err
	}
	if err := f.open(); err != nil {
		return err
	}
	_ = f.file.Allocate(f.allocated) // A copy of the file may have holes where the reserve was.
	if f.unsyncedFrame != nil {
		if err := f.write(f.unsyncedFrame, f.end-int64(len(f.unsyncedFrame))); err != nil {
			return err
		}
		f.unsyncedFrame = nil
	}
	return f.syncDir()
}

// append adds one frame and makes it durable.
func (f *logFile) append(u *update) error {
	frame, err := encodeFrame(f.end, u)
	if err != nil {
		return err
	}
	if err := f.syncDir(); err != nil {
		return err
	}
	if err := f.write(frame, f.end); err != nil {
		return err
	}
	f.end += int64(len(frame))
	return nil
}

func (f *logFile) open() error {
	if f.file != nil {
		return nil
	}
	file, err := f.fs.Open(f.path)
	if err == nil {
		f.file = file
	}
	return err
}

func (f *logFile) write(frame []byte, pos int64) error {
	if err := f.open(); err != nil {
		return err
	}
	if _, err := f.file.WriteAt(frame, pos); err != nil {
		return err
	}
	return f.file.Sync()
}

// replace writes a new file that holds only c, and renames it over the old one. After an error the old file is
// intact. After success the new file is durable only once syncDir has succeeded, which append ensures.
func (f *logFile) replace(c *contents) error {
	frame, err := encodeFrame(0, c)
	if err != nil {
		return err
	}
	tmp := f.path + tmpSuffix
	allocated, err := f.create(tmp, frame)
	if err == nil {
		f.close() // Windows cannot replace an open file
		err = f.fs.Rename(tmp, f.path)
	}
	if err != nil {
		_ = f.fs.Remove(tmp) // to free its space; the next attempt overwrites it anyway
		return err
	}
	f.first, f.end, f.allocated, f.dirDirty = int64(len(frame)), int64(len(frame)), allocated, true
	f.swapFailed = false
	return nil
}

func (f *logFile) create(name string, frame []byte) (allocated int64, err error) {
	file, err := f.fs.Create(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.WriteAt(frame, 0); err != nil {
		return 0, err
	}
	allocated = max(f.capacity, int64(len(frame))+reserveBytes) + reserveStep
	if err := file.Allocate(allocated); err != nil {
		if f.capacity > 0 {
			return 0, err // The old file's reserve must not be given up.
		}
		allocated = int64(len(frame))
	}
	return allocated, file.Sync()
}

func (f *logFile) syncDir() error {
	if !f.dirDirty {
		return nil
	}
	err := f.fs.SyncDir(f.dir)
	f.dirDirty = err != nil
	return err
}

// appended returns how much the file has grown since it was last replaced.
func (f *logFile) appended() int64 { return f.end - f.first }

func (f *logFile) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}
