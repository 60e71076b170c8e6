package vfs

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

// windowsWithOpenFile returns a disk that holds g and d/e/f, and a handle of the latter.
func windowsWithOpenFile(view func(FS) FS) (*Mem, FS, File) {
	m := NewWindowsMem()
	check(MkdirDurable(m, "d/e"))
	check(errors.Join(WriteAtomic(m, "d/e/f", []byte("old")), WriteAtomic(m, "g", []byte("new"))))
	fs := view(m)
	return m, fs, must.Value(fs.Open("d/e/f"))
}

func bare(fs FS) FS { return fs }

func TestWindowsRules(t *testing.T) {
	const untouched, removed = "d/(e/(f=old)) g=new", "d/(e/()) g=new"
	for name, tc := range map[string]struct {
		pending bool // the open file is removed first
		do      func(FS) error
		want    error
		left    string // once the file is closed
	}{
		"rename it":             {false, func(fs FS) error { return fs.Rename("d/e/f", "h") }, nil, "d/(e/()) g=new h=old"},
		"replace it":            {false, func(fs FS) error { return fs.Rename("g", "d/e/f") }, os.ErrPermission, untouched},
		"replace it as F":       {false, func(fs FS) error { return fs.Rename("g", "D/E/F") }, os.ErrPermission, untouched},
		"rename its directory":  {false, func(fs FS) error { return fs.Rename("d/e", "x") }, os.ErrPermission, untouched},
		"rename one further up": {false, func(fs FS) error { return fs.Rename("d", "x") }, os.ErrPermission, untouched},
		"remove all":            {false, func(fs FS) error { return fs.RemoveAll("d") }, syscall.ENOTEMPTY, removed},

		"pending: open":                 {true, func(fs FS) error { return errOf(fs.OpenToRead("d/e/f")) }, os.ErrPermission, removed},
		"pending: create":               {true, func(fs FS) error { return errOf(fs.Create("d/e/f")) }, os.ErrPermission, removed},
		"pending: remove":               {true, func(fs FS) error { return fs.Remove("d/e/f") }, os.ErrPermission, removed},
		"pending: rename":               {true, func(fs FS) error { return fs.Rename("d/e/f", "h") }, os.ErrPermission, removed},
		"pending: replace":              {true, func(fs FS) error { return fs.Rename("g", "d/e/f") }, os.ErrPermission, removed},
		"pending: rename its directory": {true, func(fs FS) error { return fs.Rename("d/e", "x") }, os.ErrPermission, removed},
		"pending: remove its directory": {true, func(fs FS) error { return fs.Remove("d/e") }, syscall.ENOTEMPTY, removed},
	} {
		t.Run(name, func(t *testing.T) {
			m, _, f := windowsWithOpenFile(bare)
			second := must.Value(m.Open("d/e/f"))
			if tc.pending {
				check(m.Remove("d/e/f"))
			}
			check(second.Close())
			wantErr(t, name, tc.do(m), tc.want)
			wantRead(t, f, "old")
			check(f.Close())
			wantTree(t, m, "/", tc.left)
		})
	}
}

// changesOfOpenFiles are what Windows refuses or puts off, with what each leaves.
var changesOfOpenFiles = map[string]struct {
	do   func(FS) error
	left string
}{
	"remove":           {func(fs FS) error { return fs.Remove("d/e/f") }, "d/(e/()) g=new"},
	"remove all":       {func(fs FS) error { return fs.RemoveAll("d") }, "g=new"},
	"replace":          {func(fs FS) error { return fs.Rename("g", "d/e/f") }, "d/(e/(f=new))"},
	"rename directory": {func(fs FS) error { return fs.Rename("d", "c") }, "c/(e/(f=old)) g=new"},
}

func TestUnixSharingLeavesNothingBehind(t *testing.T) {
	for name, tc := range changesOfOpenFiles {
		t.Run(name+", then close", func(t *testing.T) {
			m, fs, f := windowsWithOpenFile(UnixSharing)
			check(errors.Join(tc.do(fs), f.Close()))
			wantTree(t, m, "/", tc.left)
			if n := m.OpenFiles(); n != 0 {
				t.Errorf("%d files are open", n)
			}
		})
		t.Run(name+", then die", func(t *testing.T) {
			m, fs, _ := windowsWithOpenFile(UnixSharing)
			check(tc.do(fs))
			m = m.Clone()
			wantTree(t, UnixSharing(m), "/", tc.left)
			wantTree(t, m, "/", tc.left)
		})
	}
}

// A process that dies at any step of a replacement leaves the old file or the new one.
func TestUnixSharingReplacesInOneStep(t *testing.T) {
	m, fs, _ := windowsWithOpenFile(UnixSharing)
	m.Intercept(func(op Op, _ string) error {
		got, err := ReadFile(m.Clone(), "d/e/f")
		if string(got) != "old" && string(got) != "new" {
			t.Errorf("before a %v, the file has %q, %v", op, got, err)
		}
		return nil
	})
	check(fs.Rename("g", "d/e/f"))
}

func TestUnixSharingReportsAFileThatItCannotOpenAgain(t *testing.T) {
	m, fs, f := windowsWithOpenFile(UnixSharing)
	m.Intercept(func(op Op, _ string) error {
		if op == OpOpen {
			return syscall.EIO
		}
		return nil
	})
	check(fs.Rename("d", "c"))
	wantErr(t, "read", errOf(f.ReadAt([]byte{0}, 0)), syscall.EIO)
	wantErr(t, "write", errOf(f.WriteAt([]byte{0}, 0)), syscall.EIO)
	wantErr(t, "sync", f.Sync(), syscall.EIO)
	wantErr(t, "close", f.Close(), nil)
}

func TestUnixSharingWaitsASecondForAnotherProgram(t *testing.T) {
	for held, want := range map[time.Duration]error{time.Second: nil, 2 * time.Second: os.ErrPermission} {
		synctest.Test(t, func(t *testing.T) {
			m, _, scanner := windowsWithOpenFile(bare)
			time.AfterFunc(held, func() { scanner.Close() })
			wantErr(t, fmt.Sprint("held for ", held), UnixSharing(m).Rename("d", "c"), want)
		})
	}
}

func TestUnixSharingHoldsUpOnlyOverlappingPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, fs, _ := windowsWithOpenFile(UnixSharing)
		m.Intercept(func(op Op, _ string) error {
			if op == OpRemove {
				time.Sleep(time.Minute)
			}
			return nil
		})
		start := time.Now()
		go func() { check(fs.RemoveAll("d")) }()
		synctest.Wait()
		put(fs, "d2", "")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("another path waited %v", waited)
		}
		wantErr(t, "a new file in the directory that is being removed", errOf(fs.Create("d/e/x")), os.ErrNotExist)
	})
}

func TestUnixSharingReadsWhileADirectoryMoves(t *testing.T) {
	_, fs, f := windowsWithOpenFile(UnixSharing)
	var reader sync.WaitGroup
	reader.Go(func() {
		for range 2000 {
			wantRead(t, f, "old")
		}
	})
	for range 500 {
		check(errors.Join(fs.Rename("d", "c"), fs.Rename("c", "d")))
	}
	reader.Wait()
}
