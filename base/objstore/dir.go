package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"path"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

// PartSuffix ends the name of a file that [Dir] is still writing, or was writing when its process died.
const PartSuffix = ".part"

// copyBytes is how much of an object is written at once.
const copyBytes = 256 << 10

// dir keeps each object as a file.
type dir struct {
	fs   vfs.FS
	root string
}

// Dir returns the store in a directory, which the first Put makes. To serve several hosts, it must be shared among them.
func Dir(disk vfs.FS, root string) Store { return dir{disk, root} }

// dirURLFlaw returns what is wrong with a file URL, or "".
func dirURLFlaw(u *url.URL) string {
	if u.Host != "" && u.Host != "localhost" || u.Path == "" {
		return "write three slashes, and then the directory's absolute path"
	}
	return ""
}

// dirRoot returns the directory that a valid file URL names.
func dirRoot(u *url.URL) string {
	if filepath.VolumeName(u.Path[1:]) != "" { // file:///C:/tier
		return filepath.Clean(u.Path[1:])
	}
	return filepath.Clean(u.Path)
}

func (d dir) path(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("%q cannot name a file in %s", name, d.root)
	}
	return filepath.Join(d.root, local), nil
}

func (d dir) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	file, err := d.path(name)
	if err != nil {
		return err
	}
	if err := vfs.MkdirDurable(d.fs, filepath.Dir(file)); err != nil {
		return err
	}
	if err = d.write(ctx, file+PartSuffix, content, size); err == nil {
		err = d.fs.Rename(file+PartSuffix, file)
	}
	if err != nil {
		_ = d.fs.Remove(file + PartSuffix) // If this fails, the next attempt replaces the file.
		return err
	}
	return d.fs.SyncDir(filepath.Dir(file))
}

func (d dir) write(ctx context.Context, file string, content io.ReaderAt, size int64) error {
	f, err := d.fs.Create(file)
	if err != nil {
		return err
	}
	defer f.Close()
	buffer := make([]byte, min(size, copyBytes))
	for pos := int64(0); pos < size; pos += copyBytes {
		piece := buffer[:min(size-pos, copyBytes)]
		if n, err := content.ReadAt(piece, pos); n < len(piece) {
			return err
		}
		if _, err := f.WriteAt(piece, pos); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return f.Sync()
}

func (d dir) Get(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := d.path(name)
	if err != nil {
		return nil, err
	}
	f, err := d.fs.OpenToRead(file)
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = math.MaxInt64 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, offset, length), f}, nil
}

func (d dir) List(ctx context.Context, prefix string, each func(name string) error) error {
	parent, err := d.path(path.Clean(prefix))
	if err != nil {
		return err
	}
	entries, err := d.fs.List(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		switch entry := entries[i]; {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case entry.IsDir:
			err = d.List(ctx, prefix+entry.Name+"/", each)
		default:
			err = each(prefix + entry.Name)
		}
	}
	return err
}

// Delete also removes the directories that it empties. A concurrent Put into such a directory may fail.
func (d dir) Delete(_ context.Context, name string) error {
	file, err := d.path(name)
	if err == nil {
		err = d.fs.Remove(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for parent := path.Dir(name); parent != "." && err == nil; parent = path.Dir(parent) {
		err = d.fs.Remove(filepath.Join(d.root, parent))
	}
	return nil
}

func (dir) Close() {}
