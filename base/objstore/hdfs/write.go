package hdfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/kserve-broker/kserve/base/backoff"
)

const (
	// copyBytes is how much of an object is held in memory at once.
	copyBytes = 256 << 10
	// syncBytes bounds what the data nodes are asked to flush at once, so that a flush ends within answerTimeout.
	syncBytes = 16 << 20
	// renameAttempts bounds how often a Put makes its directory again, after a Delete has removed it as empty.
	renameAttempts = 10
)

var errUploadGone = errors.New("the upload's temporary file or its directory was deleted meanwhile")

// Put writes a temporary file in the root, has the data nodes flush it to their disks, closes it, and renames it.
// The name node makes the rename atomic, also over an existing file, and journals it before it answers.
func (s *Store) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	return s.explain(ctx, "writing", name, s.do(ctx, name, func(c *session, file string) error {
		if err := s.prepareRoot(c); err != nil {
			return err
		}
		upload := path.Join(s.root, uploadPrefix+rand.Text())
		err := s.write(c, upload, content, size)
		if err == nil {
			err = s.rename(c, upload, file)
		}
		if err != nil && ignoreMissing(c.Remove(upload)) != nil {
			s.leftovers.add(upload)
		}
		if isMissing(err) && !errors.As(err, new(permanent)) {
			return errUploadGone
		}
		return err
	}))
}

func (s *Store) prepareRoot(c *session) error {
	info, err := c.Stat(s.root)
	if errors.Is(err, fs.ErrNotExist) {
		if err := c.MkdirAll(s.root, 0o777&^s.umask); err != nil {
			return err
		}
		info, err = c.Stat(s.root)
	}
	if err != nil {
		return err
	}
	return checkPlain(info)
}

// write leaves a closed file whose blocks are on the data nodes' disks.
func (s *Store) write(c *session, upload string, content io.ReaderAt, size int64) error {
	defaults, err := c.ServerDefaults()
	if err != nil {
		return err
	}
	blockSize := cmp.Or(s.blockSize, defaults.BlockSize)
	w, err := c.CreateFile(upload, cmp.Or(s.replication, defaults.Replication), blockSize, 0o666&^s.umask)
	if err != nil {
		return err
	}
	s.leftovers.remove(c, upload)
	if err := copySynced(w, content, size, blockSize); err != nil {
		_ = w.Abandon() // This ends the writer's goroutines, even if the name node does not answer.
		return err
	}
	return complete(c.call, w)
}

// copySynced syncs at the end of every block, since a sync covers only the block that is being written.
func copySynced(w *hdfs.FileWriter, content io.ReaderAt, size, blockSize int64) error {
	buffer := make([]byte, min(size, copyBytes))
	for pos := int64(0); pos < size; {
		nextSync := min(size, pos+blockSize-pos%blockSize, pos+syncBytes-pos%syncBytes)
		piece := buffer[:min(nextSync-pos, copyBytes)]
		if n, err := content.ReadAt(piece, pos); n < len(piece) {
			return permanent{err}
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		pos += int64(len(piece))
		if pos < nextSync {
			continue
		}
		if err := w.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// complete closes a file. The name node refuses that until a data node has reported the last block to it.
func complete(ctx context.Context, w *hdfs.FileWriter) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	pause := backoff.New(2*time.Millisecond, 500*time.Millisecond)
	for {
		err := w.Close()
		if !hdfs.IsErrReplicating(err) {
			return err
		}
		if !pause.Sleep(ctx) {
			return fmt.Errorf("the data nodes have not reported the file to the name node within %v", answerTimeout)
		}
	}
}

// rename makes the file's directory if it is missing.
func (s *Store) rename(c *session, upload, file string) error {
	err := c.Rename(upload, file)
	for i := 0; i < renameAttempts && errors.Is(err, fs.ErrNotExist); i++ {
		err = c.MkdirAll(path.Dir(file), 0o777&^s.umask)
		if err == nil {
			err = c.Rename(upload, file)
		}
	}
	return err
}
