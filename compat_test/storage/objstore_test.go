package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestADirectoryKeepsTheStoreContract(t *testing.T) {
	t.Parallel()
	testStoreContract(t, "file://"+filepath.ToSlash(t.TempDir()))
}

// testStoreContract checks what [objstore.Store] promises, below a URL that has no objects. Every kind of store must pass it.
func testStoreContract(t *testing.T, url string) {
	// Each case has two clients of a place of its own, as two nodes would.
	for name, check := range map[string]func(writer, reader *client){
		"an object is read whole and in ranges":     checkRanges,
		"a missing object is no error but to Get":   checkMissing,
		"a listing has the objects below a prefix":  checkListing,
		"a listing may be long, stopped or deleted": checkLongListing,
		"an unfinished Put shows nothing":           checkUnfinishedPut,
		"a reader never gets a mix of two objects":  checkReplacing,
	} {
		t.Run(name, func(t *testing.T) {
			place := fmt.Sprint(url, "/", rand.Uint32())
			check(openClient(t, place), openClient(t, place))
		})
	}
}

// A client is a store whose helpers fail the test.
type client struct {
	objstore.Store
	t *testing.T
}

func openClient(t *testing.T, url string) *client {
	t.Helper()
	store, err := objstore.Open(url, vfs.OS(), objstore.Options{})
	must.NoError(t, err)
	t.Cleanup(store.Close)
	return &client{store, t}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // never fails
	return data
}

func (c *client) write(name string, data []byte) error {
	return c.Put(c.t.Context(), name, bytes.NewReader(data), int64(len(data)))
}

func (c *client) read(name string, offset, length int64) ([]byte, error) {
	body, err := c.Get(c.t.Context(), name, offset, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (c *client) put(name string, data []byte) {
	c.t.Helper()
	must.NoError(c.t, c.write(name, data))
}

func (c *client) wantObject(name string, want []byte) {
	c.t.Helper()
	if got, err := c.read(name, 0, objstore.ToEnd); err != nil || !bytes.Equal(got, want) {
		c.t.Errorf("%s has %d bytes (%v), which are not the %d that were put", name, len(got), err, len(want))
	}
}

// list returns the names in order, which a store need not keep. It leaves out what [objstore.PartSuffix] marks.
func (c *client) list(prefix string) (names []string) {
	c.t.Helper()
	must.NoError(c.t, c.List(c.t.Context(), prefix, func(name string) error {
		if !strings.HasSuffix(name, objstore.PartSuffix) {
			names = append(names, name)
		}
		return nil
	}))
	slices.Sort(names)
	return names
}

func (c *client) wantNames(prefix string, want ...string) {
	c.t.Helper()
	if got := c.list(prefix); !slices.Equal(got, want) {
		c.t.Errorf("below %q are %q, want %q", prefix, got, want)
	}
}

func checkRanges(writer, reader *client) {
	const mib = 1 << 20 // the block size in the tests of HDFS
	for _, size := range []int{0, 1, 513, mib, 2*mib + 700} {
		writer.put("a/b", noise(size))
		reader.wantObject("a/b", noise(size))
	}
	data := noise(2*mib + 700)
	size := int64(len(data))
	for _, r := range [][2]int64{{0, 1}, {511, 2}, {mib - 1, 2}, {mib, mib}, {7, 2 * mib}, {size - 1, 1}, {size - 5, 100}, {mib + 3, objstore.ToEnd}} {
		want := data[r[0]:]
		if r[1] != objstore.ToEnd {
			want = want[:min(r[1], int64(len(want)))]
		}
		if got, err := reader.read("a/b", r[0], r[1]); err != nil || !bytes.Equal(got, want) {
			reader.t.Errorf("the range %v gave %d bytes (%v), which are not the %d that are there", r, len(got), err, len(want))
		}
	}
	// A store may fail a read that starts past the end, but the object is not missing.
	if got, err := reader.read("a/b", size+1, 1); len(got) > 0 || errors.Is(err, fs.ErrNotExist) {
		reader.t.Errorf("a read past the end gave %v, %v", got, err)
	}
}

func checkMissing(writer, reader *client) {
	t := writer.t
	wantMissing := func(when string) {
		if _, err := reader.read("a/b", 0, objstore.ToEnd); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s, Get gave %v", when, err)
		}
		must.NoError(t, reader.Delete(t.Context(), "a/b"))
		reader.wantNames("")
		reader.wantNames("a/")
	}
	wantMissing("in a new store")
	writer.put("a/b", noise(1))
	must.NoError(t, writer.Delete(t.Context(), "a/b"))
	wantMissing("after Delete")
	writer.put("a/b", noise(2))
	reader.wantObject("a/b", noise(2))
}

func checkListing(writer, reader *client) {
	names := []string{"a.json", "a/1", "a/b/2", "a/b/c/3", "ab/4", "ü x%+/5"}
	for _, name := range names {
		writer.put(name, nil)
	}
	reader.wantNames("", names...)
	reader.wantNames("a/", names[1:4]...)
	reader.wantNames("a/b/", names[2:4]...)
	reader.wantNames("ü x%+/", names[5])
	reader.wantNames("b/")
	must.NoError(writer.t, writer.Delete(writer.t.Context(), "a/b/c/3"))
	reader.wantNames("a/", names[1:3]...)
}

func checkLongListing(writer, reader *client) {
	const writers, each = 7, 143 // one more than a page of S3 or HDFS holds
	var (
		t       = writer.t
		names   []string
		writing sync.WaitGroup
	)
	for i := range writers * each {
		names = append(names, fmt.Sprintf("a/%04d", i))
	}
	for share := range slices.Chunk(names, each) {
		writing.Go(func() {
			for _, name := range share {
				if err := writer.write(name, nil); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	reader.wantNames("a/", names...)

	calls, enough := 0, errors.New("enough")
	err := reader.List(t.Context(), "", func(string) error {
		calls++
		return enough
	})
	if !errors.Is(err, enough) || calls != 1 {
		t.Errorf("a listing that was stopped gave %v after %d calls", err, calls)
	}
	must.NoError(t, reader.List(t.Context(), "", func(name string) error { return reader.Delete(t.Context(), name) }))
	writer.wantNames("")
}

// interrupted is content that calls midway when its second half is read. If midway fails, so does the read.
type interrupted struct {
	data   []byte
	midway func() error
}

func (c interrupted) ReadAt(p []byte, off int64) (int, error) {
	if off >= int64(len(c.data)/2) {
		if err := c.midway(); err != nil {
			return 0, err
		}
	}
	return bytes.NewReader(c.data).ReadAt(p, off)
}

func checkUnfinishedPut(writer, reader *client) {
	t, old, next := writer.t, noise(10), noise(3<<20)
	writer.put("a/old", old)
	unchanged := func() {
		reader.wantNames("", "a/old")
		reader.wantObject("a/old", old)
	}
	for _, name := range []string{"a/old", "a/new"} {
		cancelled, cancel := context.WithCancel(t.Context())
		for ctx, midway := range map[context.Context]func() error{
			t.Context(): func() error { return errors.New("the disk has failed") },
			cancelled: func() error {
				cancel()
				return nil
			},
		} {
			look := sync.OnceFunc(unchanged)
			pause := func() error {
				look()
				return midway()
			}
			if writer.Put(ctx, name, interrupted{next, pause}, int64(len(next))) == nil {
				t.Errorf("an interrupted Put of %s has succeeded", name)
			}
			unchanged()
		}
		cancel()
	}
	writer.put("a/new", next)
	reader.wantObject("a/new", next)
}

// checkReplacing allows a read to fail while the object is replaced, but not to find it missing.
func checkReplacing(writer, reader *client) {
	versions := [][]byte{noise(1000), noise(2001)}
	writer.put("a", versions[0])
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 1; i <= 40 && err == nil; i++ {
			err = writer.write("a", versions[i%2])
		}
		done <- err
	}()
	for len(done) == 0 {
		got, err := reader.read("a", 0, objstore.ToEnd)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(got, versions[0]) && !bytes.Equal(got, versions[1]) {
			reader.t.Errorf("read %d bytes that were never put: %v", len(got), err)
			break
		}
	}
	must.NoError(writer.t, <-done)
	reader.wantObject("a", versions[0])
}
