// Package hdfs is the object store for the Hadoop Distributed File System. It is part of the broker's insides and
// may change in any release; docs/hdfs.md describes it for users.
//
// An object is a closed file below the store's root directory. It is written under a temporary name and then
// renamed, so a file that is open, or whose writer has died, never has an object's name.
//
// The client library takes no contexts, and it does not notice a name node that hangs. This package therefore
// makes the library's connections, closes them to end a call, and chooses the name node itself.
package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
)

// listingPage is how many entries of a directory are held at once. It is what a name node sends by default.
const listingPage = 1000

// A Store is the objects below one directory. Its methods are those of objstore.Store.
type Store struct {
	settings
	address   string // hdfs:// and the name nodes as the user wrote them
	root      string
	sessions  sessionPool
	leftovers leftovers
}

// URLFlaw returns what is wrong with an hdfs URL, or "".
func URLFlaw(u *url.URL) string {
	switch root := strings.Trim(u.Path, "/"); {
	case !isNameservice(u.Host) && !isAddressList(u.Host):
		return "name one nameservice, or give each name node with its port"
	case root != "" && !validName(root):
		return "the path must have no colon, no two slashes in a row, and no part that is . or .."
	}
	return ""
}

// Open returns the store at a valid URL. It reads Hadoop's variables and configuration files, and sends no request.
func Open(u *url.URL) (*Store, error) {
	settings, err := loadSettings(u.Host)
	if err != nil {
		return nil, err
	}
	s := &Store{settings: settings, address: "hdfs://" + u.Host, root: path.Join("/", u.Path)}
	s.sessions.settings = &s.settings
	return s, nil
}

// validName reports whether a name is that of a file below the root. HDFS refuses a colon.
func validName(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.Contains(name, ":") && !strings.Contains("/"+name, "/"+uploadPrefix)
}

// start runs work for the file of that name. Unless it fails, the caller must release the session.
func (s *Store) start(ctx context.Context, name string, work func(c *session, file string) error) (*session, error) {
	if name != "" && !validName(name) {
		return nil, errInvalidName
	}
	return s.sessions.start(ctx, func(c *session) error { return work(c, path.Join(s.root, name)) })
}

// do is start for work that leaves nothing open.
func (s *Store) do(ctx context.Context, name string, work func(c *session, file string) error) error {
	if name == "" {
		return errInvalidName
	}
	c, err := s.start(ctx, name, work)
	if err == nil {
		s.sessions.release(c)
	}
	return err
}

// List calls each for the objects below a prefix. It leaves out directories and unfinished uploads.
func (s *Store) List(ctx context.Context, prefix string, each func(name string) error) error {
	var dir *hdfs.FileReader
	c, err := s.start(ctx, strings.TrimSuffix(prefix, "/"), func(c *session, file string) (err error) {
		dir, err = c.openDir(file)
		return err
	})
	if err != nil {
		return s.explain(ctx, "listing", prefix, ignoreMissing(err))
	}
	defer s.sessions.release(c)
	return s.walk(c, dir, prefix, each)
}

// walk lists a directory, and those below it. One that is deleted meanwhile counts as empty.
func (s *Store) walk(c *session, dir *hdfs.FileReader, prefix string, each func(name string) error) error {
	for {
		entries, err := dir.Readdir(listingPage)
		if err != nil && !errors.Is(err, io.EOF) {
			return s.explain(c.call, "listing", prefix, ignoreMissing(err))
		}
		for _, entry := range entries {
			if err := s.walkEntry(c, entry, prefix+entry.Name(), each); err != nil {
				return err
			}
		}
		if len(entries) < listingPage {
			return nil
		}
	}
}

func (s *Store) walkEntry(c *session, entry fs.FileInfo, name string, each func(name string) error) error {
	switch {
	case c.call.Err() != nil:
		return context.Cause(c.call)
	case isUpload(entry):
		return nil
	case !entry.IsDir():
		return each(name)
	}
	dir, err := c.openDir(path.Join(s.root, name))
	if err != nil {
		return s.explain(c.call, "listing", name, ignoreMissing(err))
	}
	return s.walk(c, dir, name+"/", each)
}

// openDir opens a directory for listing. The result holds no connection, and need not be closed.
func (c *session) openDir(file string) (*hdfs.FileReader, error) {
	info, err := c.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return c.Open(file)
}

// Delete removes an object, and then the directories that this has emptied, which take up the name node's memory.
// The name node refuses to remove a directory that has gained a file meanwhile.
func (s *Store) Delete(ctx context.Context, name string) error {
	return s.explain(ctx, "deleting", name, s.do(ctx, name, func(c *session, file string) error {
		err := ignoreMissing(c.Remove(file))
		if err != nil && !errors.Is(err, syscall.ENOTEMPTY) { // a directory is no object
			return err
		}
		for dir := path.Dir(file); dir != s.root && err == nil; dir = path.Dir(dir) {
			err = ignoreMissing(c.removeEmptyDir(dir))
		}
		return nil
	}))
}

// removeEmptyDir leaves a file alone. A deleted name may lie below an object, and HDFS has one request that removes both kinds.
func (c *session) removeEmptyDir(dir string) error {
	info, err := c.Stat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return syscall.ENOTDIR
	}
	return c.Remove(dir)
}

// Close ends the connections to the name node.
func (s *Store) Close() { s.sessions.closeIdle() }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checkPlain refuses a file or directory that the library would not read and write correctly, or only by
// requests to a key server that nothing can cancel.
func checkPlain(info fs.FileInfo) error {
	const encryptedFlag = 2 // HAS_CRYPT in Hadoop's hdfs.proto
	switch status := info.Sys().(*hdfs.FileStatus); {
	case status.GetEcPolicy() != nil:
		return permanent{errors.New("the path is erasure-coded, which kserve does not support: " +
			"run hdfs ec -setPolicy -replicate on the store's directory")}
	case status.GetFlags()&encryptedFlag != 0:
		return permanent{errors.New("the path is in an encryption zone, which kserve does not support: choose a path outside it")}
	}
	return nil
}
