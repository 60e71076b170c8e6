package hdfs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"
)

// readBytes is the size of the packets that a data node sends.
const readBytes = 64 << 10

var errReplaced = errors.New("the file was replaced while it was being opened")

// Get reads length bytes of an object from an offset. A negative length reads all that follow the offset.
func (s *Store) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	b := &body{store: s, name: name}
	_, err := s.start(ctx, name, func(c *session, file string) error { return b.open(c, file, offset, length) })
	if err != nil {
		return nil, s.explain(ctx, "reading", name, err)
	}
	return b, nil
}

// A body is a range of a file that is being read. It holds its session until Close.
type body struct {
	store   *Store
	name    string
	session *session // nil after Close
	content *bufio.Reader
	left    int64
}

// open makes all the requests to the name node that the body needs, so that a failover does not break it later.
func (b *body) open(c *session, file string, offset, length int64) error {
	before, err := c.Stat(file)
	if err != nil {
		return err
	}
	if before.IsDir() {
		return fs.ErrNotExist
	}
	b.session, b.left = c, max(before.Size()-offset, 0)
	if length >= 0 {
		b.left = min(b.left, length)
	}
	if err := checkPlain(before); err != nil || b.left == 0 {
		return err
	}
	f, err := c.Open(file)
	if err != nil {
		return err
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	// The library asks for the file's length when it opens the file, and for its blocks at the first read.
	// Both requests go by name, so they belong together only if the name has meant one file throughout.
	b.content = bufio.NewReaderSize(f, readBytes)
	if _, err := b.content.Peek(1); err != nil {
		return err
	}
	after, err := c.Stat(file)
	if err == nil && fileID(after) != fileID(before) {
		return errReplaced
	}
	return err
}

func fileID(info fs.FileInfo) uint64 { return info.Sys().(*hdfs.FileStatus).GetFileId() }

func (b *body) Read(p []byte) (int, error) {
	switch {
	case b.session == nil:
		return 0, fs.ErrClosed
	case b.left == 0:
		return 0, io.EOF
	}
	n, err := b.content.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	return n, b.store.explain(b.session.call, "reading", b.name, err)
}

// Close releases the session, which closes the connection to the data node.
func (b *body) Close() error {
	if b.session != nil {
		b.store.sessions.release(b.session)
		b.session = nil
	}
	return nil
}
