package vfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

// put makes a file and syncs its contents, but not its name.
func put(fs FS, name, data string) { check(writeSynced(fs, name, []byte(data))) }

// tree renders all below dir, as in "a=text d/(b=text)".
func tree(fs FS, dir string) string {
	var parts []string
	for _, e := range must.Value(fs.List(dir)) {
		name := filepath.Join(dir, e.Name)
		if e.IsDir {
			parts = append(parts, e.Name+"/("+tree(fs, name)+")")
		} else {
			parts = append(parts, e.Name+"="+string(must.Value(ReadFile(fs, name))))
		}
	}
	return strings.Join(parts, " ")
}

func wantTree(t *testing.T, fs FS, dir, want string) {
	t.Helper()
	if got := tree(fs, dir); got != want {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func wantRead(t *testing.T, f Reader, want string) {
	t.Helper()
	got, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
	if string(got) != want || err != nil {
		t.Errorf("read %q, %v, want %q", got, err, want)
	}
}

// Each case works in an empty directory, and leaves it as want.
var conformance = map[string]struct {
	run  func(t *testing.T, fs FS, at func(string) string)
	want string
}{
	"write, read and resize": {func(t *testing.T, fs FS, at func(string) string) {
		f := must.Value(fs.Create(at("f")))
		defer f.Close()
		must.Value(f.WriteAt([]byte("hello"), 0))
		must.Value(f.WriteAt([]byte("world"), 7))
		must.Value(f.WriteAt(nil, 99))
		p := make([]byte, 9)
		if n, err := f.ReadAt(p, 4); string(p[:n]) != "o\x00\x00world" || !errors.Is(err, io.EOF) {
			t.Errorf("read %q, %v", p[:n], err)
		}
		wantErr(t, "read up to the end", errOf(f.ReadAt(p, 3)), nil)
		wantErr(t, "read beyond the end", errOf(f.ReadAt(p, 50)), io.EOF)
		if errOf(f.ReadAt(p, -1)) == nil || errOf(f.WriteAt(p, -1)) == nil || f.Truncate(-1) == nil {
			t.Error("took a negative position")
		}
		check(errors.Join(f.Truncate(2), f.Truncate(3), f.Allocate(5), f.Allocate(1), f.Allocate(0), f.Sync()))
		if size := must.Value(f.Size()); size != 5 {
			t.Errorf("size %d", size)
		}
	}, "f=he\x00\x00\x00"},

	"create empties": {func(_ *testing.T, fs FS, at func(string) string) {
		put(fs, at("f"), "longer")
		put(fs, at("f"), "new")
	}, "f=new"},

	"missing names": {func(t *testing.T, fs FS, at func(string) string) {
		wantErr(t, "open", errOf(fs.Open(at("x"))), os.ErrNotExist)
		wantErr(t, "create", errOf(fs.Create(at("x/y"))), os.ErrNotExist)
		wantErr(t, "lock", errOf(fs.Lock(at("x/y"))), os.ErrNotExist)
		wantErr(t, "list", errOf(fs.List(at("x"))), os.ErrNotExist)
		wantErr(t, "rename", fs.Rename(at("x"), at("y")), os.ErrNotExist)
		wantErr(t, "remove", fs.Remove(at("x")), os.ErrNotExist)
		wantErr(t, "remove all", fs.RemoveAll(at("x/y")), nil)
	}, ""},

	"directories": {func(t *testing.T, fs FS, at func(string) string) {
		check(errors.Join(fs.MkdirAll(at("d/e/f")), fs.MkdirAll(at("d/e")), fs.MkdirAll(at("gone/deep")), fs.MkdirAll(at("empty"))))
		put(fs, at("d/a"), "1")
		put(fs, at("gone/deep/b"), "2")
		wantErr(t, "open a directory", errOf(fs.Open(at("d"))), syscall.EISDIR)
		if fs.Remove(at("d")) == nil || fs.MkdirAll(at("d/a")) == nil || fs.Rename(at("d"), at("d/e/d")) == nil || fs.Rename(at("d"), at("gone")) == nil {
			t.Error("an impossible change succeeded")
		}
		check(errors.Join(fs.Rename(at("d"), at("moved")), fs.RemoveAll(at("gone")), fs.Remove(at("empty")), fs.SyncDir(at("moved"))))
	}, "moved/(a=1 e/(f/()))"},

	"rename replaces": {func(_ *testing.T, fs FS, at func(string) string) {
		put(fs, at("a"), "1")
		put(fs, at("b"), "2")
		check(errors.Join(fs.Rename(at("a"), at("b")), fs.Rename(at("b"), at("b"))))
	}, "b=1"},

	"a handle outlives its name": {func(t *testing.T, fs FS, at func(string) string) {
		f := must.Value(fs.Create(at("a")))
		defer f.Close()
		check(errors.Join(fs.Rename(at("a"), at("b")), fs.Remove(at("b"))))
		must.Value(f.WriteAt([]byte("kept"), 0))
		if p := make([]byte, 4); must.Value(f.ReadAt(p, 0)) != 4 || string(p) != "kept" {
			t.Errorf("read %q", p)
		}
	}, ""},

	"a removed file frees its name and its directory": {func(t *testing.T, fs FS, at func(string) string) {
		check(fs.MkdirAll(at("d")))
		put(fs, at("d/f"), "old")
		first, second := must.Value(fs.Open(at("d/f"))), must.Value(fs.OpenToRead(at("d/f")))
		defer second.Close()
		check(fs.Remove(at("d/f")))
		wantErr(t, "open", errOf(fs.Open(at("d/f"))), os.ErrNotExist)
		put(fs, at("d/f"), "new")
		wantTree(t, fs, at("d"), "f=new")
		if fs.Remove(at("d")) == nil {
			t.Error("removed a directory that holds a file")
		}
		check(errors.Join(fs.Remove(at("d/f")), fs.Remove(at("d")), first.Close()))
		wantTree(t, fs, at("."), "")
		wantRead(t, second, "old")
	}, ""},

	"a handle outlives its replacement": {func(t *testing.T, fs FS, at func(string) string) {
		put(fs, at("f"), "old")
		writer, reader := must.Value(fs.Open(at("f"))), must.Value(fs.OpenToRead(at("f")))
		defer writer.Close()
		defer reader.Close()
		wantErr(t, "a rename of nothing", fs.Rename(at("x"), at("f")), os.ErrNotExist)
		check(fs.Rename(at("f"), at("f")))
		must.Value(writer.WriteAt([]byte("O"), 0))
		wantTree(t, fs, at("."), "f=Old")
		check(WriteAtomic(fs, at("f"), []byte("new")))
		must.Value(writer.WriteAt([]byte("L"), 1))
		wantRead(t, reader, "OLd")
	}, "f=new"},

	"a handle follows its directory": {func(t *testing.T, fs FS, at func(string) string) {
		check(errors.Join(fs.MkdirAll(at("d/e")), fs.MkdirAll(at("d2"))))
		put(fs, at("d/gone"), "gone")
		deep, beside, gone := must.Value(fs.Create(at("d/e/f"))), must.Value(fs.Create(at("d2/f"))), must.Value(fs.OpenToRead(at("d/gone")))
		defer deep.Close()
		defer beside.Close()
		defer gone.Close()
		must.Value(deep.WriteAt([]byte("1"), 0))
		if fs.Rename(at("d"), at("d2")) == nil {
			t.Error("replaced a directory")
		}
		check(errors.Join(fs.Remove(at("d/gone")), fs.Rename(at("d"), at("c")), fs.Rename(at("c"), at("b"))))
		must.Value(deep.WriteAt([]byte("2"), 1))
		must.Value(beside.WriteAt([]byte("3"), 0))
		wantRead(t, gone, "gone")
	}, "b/(e/(f=12)) d2/(f=3)"},

	"a handle outlives its directory": {func(t *testing.T, fs FS, at func(string) string) {
		check(fs.MkdirAll(at("d/e")))
		put(fs, at("d/e/f"), "kept")
		f := must.Value(fs.Open(at("d/e/f")))
		defer f.Close()
		check(errors.Join(fs.RemoveAll(at("d")), fs.MkdirAll(at("d"))))
		wantRead(t, f, "kept")
	}, "d/()"},

	"a closed handle": {func(t *testing.T, fs FS, at func(string) string) {
		f := must.Value(fs.Create(at("f")))
		check(f.Close())
		wantErr(t, "read", errOf(f.ReadAt([]byte{0}, 0)), os.ErrClosed)
		wantErr(t, "write", errOf(f.WriteAt([]byte{0}, 0)), os.ErrClosed)
		wantErr(t, "truncate", f.Truncate(1), os.ErrClosed)
		wantErr(t, "close", f.Close(), os.ErrClosed)
	}, "f="},

	"lock": {func(t *testing.T, fs FS, at func(string) string) {
		held := must.Value(fs.Lock(at("lock")))
		wantErr(t, "second lock", errOf(fs.Lock(at("lock"))), ErrLocked)
		check(held.Close())
		put(fs, at("lock"), "kept")
		check(must.Value(fs.Lock(at("lock"))).Close())
	}, "lock=kept"},

	"helpers": {func(t *testing.T, fs FS, at func(string) string) {
		check(errors.Join(MkdirDurable(fs, at("a/b")), MkdirDurable(fs, at("a/b"))))
		check(errors.Join(WriteAtomic(fs, at("a/b/f"), []byte("first")), WriteAtomic(fs, at("a/b/f"), []byte("2"))))
		wantErr(t, "directory over a file", MkdirDurable(fs, at("a/b/f")), syscall.ENOTDIR)
	}, "a/(b/(f=2))"},
}

func TestConformance(t *testing.T) {
	for kind, newFS := range map[string]func() FS{
		"os":        OS,
		"ephemeral": Ephemeral,
		"mem":       func() FS { return NewMem() },
		"windows":   func() FS { return UnixSharing(NewWindowsMem()) },
		"cuttable": func() FS {
			fs, _ := Cuttable(NewMem())
			return fs
		},
	} {
		for name, tc := range conformance {
			t.Run(kind+"/"+name, func(t *testing.T) {
				fs, dir := newFS(), t.TempDir()
				check(fs.MkdirAll(dir))
				tc.run(t, fs, func(name string) string { return filepath.Join(dir, name) })
				wantTree(t, fs, dir, tc.want)
			})
		}
	}
}

func TestWriteZerosKeepsWhatIsThere(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	put(OS(), name, "data")
	f := must.Value(openFile(name, mustExist))
	check(errors.Join(writeZeros(f, 600_000), writeZeros(f, 2), f.Close()))
	if got := must.Value(os.ReadFile(name)); !slices.Equal(got, append([]byte("data"), make([]byte, 600_000-4)...)) {
		t.Errorf("%d bytes, starting %q", len(got), got[:8])
	}
}

func TestCut(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "f")
	fs, cut := Cuttable(OS())
	f := must.Value(fs.Create(name))
	must.Value(f.WriteAt([]byte("before"), 0))
	conn := f.(syscall.Conn)
	must.Value(conn.SyscallConn())
	cut()
	for what, err := range map[string]error{
		"create": errOf(fs.Create(name)), "open": errOf(fs.Open(name)), "lock": errOf(fs.Lock(name)),
		"rename": fs.Rename(name, name+"2"), "remove": fs.Remove(name), "remove all": fs.RemoveAll(name),
		"mkdir": fs.MkdirAll(name + "3"), "list": errOf(fs.List(dir)), "sync dir": fs.SyncDir(dir),
		"read": errOf(f.ReadAt([]byte{0}, 0)), "write": errOf(f.WriteAt([]byte{0}, 0)), "size": errOf(f.Size()),
		"truncate": f.Truncate(0), "allocate": f.Allocate(9), "sync": f.Sync(), "sendfile": errOf(conn.SyscallConn()),
	} {
		wantErr(t, what, err, ErrCut)
	}
	wantErr(t, "close", f.Close(), nil)
	if got := tree(OS(), dir); got != "f=before" {
		t.Errorf("left %q", got)
	}

	fs, _ = Cuttable(NewMem())
	if _, ok := must.Value(fs.Create("f")).(syscall.Conn); ok {
		t.Error("a file in memory offers a descriptor")
	}
}
