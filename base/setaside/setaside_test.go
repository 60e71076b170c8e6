package setaside_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
)

func write(t *testing.T, disk vfs.FS, dir, text string) {
	t.Helper()
	if err := errors.Join(vfs.MkdirDurable(disk, dir), vfs.WriteAtomic(disk, dir+"/file", []byte(text))); err != nil {
		t.Fatal(err)
	}
}

func TestThingsOfOneNameAreAllKept(t *testing.T) {
	disk := vfs.NewMem()
	for i, path := range []string{"/data/t-0", "/data/t-0", "/data/u-0/file", "/data/u-0/file"} {
		write(t, disk, strings.TrimSuffix(path, "/file"), fmt.Sprint(i))
		if _, err := setaside.Move(disk, "/data", path, fmt.Sprint("reason ", i)); err != nil {
			t.Fatal(err)
		}
	}
	reasons, _ := vfs.ReadFile(disk, "/data/set-aside/2/reasons.txt")
	if !strings.Contains(string(reasons), " t-0: reason 1\n") || !strings.HasSuffix(string(reasons), " file: reason 3\n") {
		t.Errorf("the reasons are %q", reasons)
	}

	disk.PowerLoss(nil)
	for i, path := range []string{"1/t-0/file", "2/t-0/file", "1/file", "2/file"} {
		if got, err := vfs.ReadFile(disk, "/data/set-aside/"+path); string(got) != fmt.Sprint(i) {
			t.Errorf("%s holds %q (%v), want %d", path, got, err, i)
		}
	}
	want := []string{"/data/set-aside/1/file", "/data/set-aside/1/t-0", "/data/set-aside/2/file", "/data/set-aside/2/t-0"}
	if got, err := setaside.List(disk, "/data"); !slices.Equal(got, want) {
		t.Errorf("listed %v (%v), want %v", got, err, want)
	}
}

func TestOneTooManyStaysWhereItIs(t *testing.T) {
	disk := vfs.NewMem()
	for i := range setaside.MaxCopies + 1 {
		write(t, disk, "/data/t-0", "records")
		_, err := setaside.Move(disk, "/data", "/data/t-0", "")
		if refused := errors.Is(err, setaside.ErrTooMany); refused != (i == setaside.MaxCopies) {
			t.Fatalf("copy %d: %v", i+1, err)
		}
	}
	if got, _ := vfs.ReadFile(disk, "/data/t-0/file"); string(got) != "records" {
		t.Errorf("the refused one holds %q", got)
	}
}

func TestKeptFileIsNotReplacedWhereListingItFindsNothing(t *testing.T) {
	disk := vfs.NewMem()
	disk.Intercept(func(op vfs.Op, name string) error {
		if op == vfs.OpList && strings.HasSuffix(name, "/file") {
			return fs.ErrNotExist // as on Windows
		}
		return nil
	})
	for _, text := range []string{"first", "second"} {
		write(t, disk, "/data", text)
		if _, err := setaside.Move(disk, "/data", "/data/file", ""); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := vfs.ReadFile(disk, "/data/set-aside/1/file"); string(got) != "first" {
		t.Errorf("the first one holds %q", got)
	}
}

func TestFolderThatCannotBeReadIsNotTakenForFull(t *testing.T) {
	disk := vfs.NewMem()
	write(t, disk, "/data/t-0", "records")
	disk.Intercept(func(vfs.Op, string) error { return fs.ErrPermission })
	if _, err := setaside.Move(disk, "/data", "/data/t-0", ""); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v, want the disk's error", err)
	}
}
