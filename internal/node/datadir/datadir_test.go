package datadir

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func mustOpen(t *testing.T, disk vfs.FS) *Dir {
	t.Helper()
	d, err := Open(disk, "data", 1)
	must.NoError(t, err)
	return d
}

func put(t *testing.T, disk vfs.FS, name, content string) {
	t.Helper()
	must.NoError(t, disk.MkdirAll("data"))
	must.NoError(t, vfs.WriteAtomic(disk, filepath.Join("data", name), []byte(content)))
}

func contents(t *testing.T, disk vfs.FS) map[string]string {
	t.Helper()
	entries, err := disk.List("data")
	must.NoError(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, _ := vfs.ReadFile(disk, filepath.Join("data", e.Name)) // a directory counts as empty
		files[e.Name] = string(data)
	}
	return files
}

func TestEverythingSurvivesAPowerLoss(t *testing.T) {
	disk := vfs.NewMem()
	first := mustOpen(t, disk)
	if first.ID() == [16]byte{} || first.ClusterID() != "" || first.CleanStopEpoch() != -1 {
		t.Fatalf("a new directory has id %x, cluster %q and epoch %d", first.ID(), first.ClusterID(), first.CleanStopEpoch())
	}
	disk.PowerLoss(nil)
	second := mustOpen(t, disk)
	must.NoError(t, second.SetClusterID("c-1"))
	must.NoError(t, second.MarkCleanStop(42))
	disk.PowerLoss(nil)
	if d := mustOpen(t, disk); d.ID() != first.ID() || d.ClusterID() != "c-1" || d.CleanStopEpoch() != 42 {
		t.Errorf("reopened with id %x, cluster %q and epoch %d", d.ID(), d.ClusterID(), d.CleanStopEpoch())
	}
	if mustOpen(t, vfs.NewMem()).ID() == first.ID() {
		t.Error("two directories share an id")
	}
}

const storedIdentity = "format=1\nnode.id=1\ndirectory.id=000102030405060708090a0b0c0d0e0f\ncluster.id=\"abc\"\ncrc32=4b46c919\n"

func TestFormatOneStaysReadable(t *testing.T) {
	disk := vfs.NewMem()
	put(t, disk, identityFile, storedIdentity)
	put(t, disk, cleanStopFile, "broker.epoch=7\ncrc32=2e855f1d\n")
	d := mustOpen(t, disk)
	if d.ID()[15] != 15 || d.ClusterID() != "abc" || d.CleanStopEpoch() != 7 {
		t.Errorf("got id %x, cluster %q and epoch %d", d.ID(), d.ClusterID(), d.CleanStopEpoch())
	}
	put(t, disk, cleanStopFile, "broker.epoch=8\ncrc32=2e855f1d\n")
	if got := d.CleanStopEpoch(); got != -1 {
		t.Errorf("a damaged marker gives epoch %d", got)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	for want, prepare := range map[string]func(*vfs.Mem){
		"is locked by another process": func(m *vfs.Mem) { mustOpen(t, m) },
		"was written by node 2, but this is node 1: start with --node-id=2": func(m *vfs.Mem) {
			put(t, m, identityFile, string(identity{format: 1, node: 2}.encode()))
		},
		"has format 3, but this kserve reads only up to 2": func(m *vfs.Mem) { put(t, m, identityFile, "format=3\nanything") },
		"has a damaged identity file":                      func(m *vfs.Mem) { put(t, m, identityFile, strings.Replace(storedIdentity, "0f", "0e", 1)) },
		"belongs to Apache Kafka":                          func(m *vfs.Mem) { put(t, m, kafkaMetaFile, "version=1") },
		"holds what looks like a node's data (a-b-0)":      func(m *vfs.Mem) { must.NoError(t, m.MkdirAll(filepath.Join("data", "a-b-0"))) },
		"holds what looks like a node's data (quorum)":     func(m *vfs.Mem) { must.NoError(t, m.MkdirAll(filepath.Join("data", quorumDir))) },
		"cannot be used": func(m *vfs.Mem) {
			must.NoError(t, mustOpen(t, m).Close())
			m.Intercept(func(op vfs.Op, _ string) error {
				if op == vfs.OpCreate {
					return fs.ErrPermission
				}
				return nil
			})
		},
	} {
		disk := vfs.NewMem()
		prepare(disk)
		before := contents(t, disk)
		if _, err := Open(disk, "data", 1); err == nil || !strings.Contains(err.Error(), "data directory data "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if after := contents(t, disk); !maps.Equal(before, after) {
			t.Errorf("%s: the directory changed from %q to %q", want, before, after)
		}
	}
}

func TestAFirstStartCanFailAtAnyStep(t *testing.T) {
	for failAt := 1; ; failAt++ {
		disk, step := vfs.NewMem(), 0
		disk.Intercept(func(vfs.Op, string) error {
			step++
			if step == failAt {
				return syscall.EIO
			}
			return nil
		})
		d, err := Open(disk, "data", 1)
		if step < failAt {
			must.NoError(t, err)
			return
		}
		if err == nil {
			must.NoError(t, d.Close())
		}
		must.NoError(t, mustOpen(t, disk).Close())
		if open := disk.OpenFiles(); open != 0 {
			t.Errorf("failing step %d leaves %d files open", failAt, open)
		}
	}
}

func TestAFullDiskStillOpens(t *testing.T) {
	disk := vfs.NewMem()
	must.NoError(t, mustOpen(t, disk).Close())
	disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpCreate {
			return syscall.ENOSPC
		}
		return nil
	})
	mustOpen(t, disk)
}

func TestTheClusterCannotChange(t *testing.T) {
	d := mustOpen(t, vfs.NewMem())
	must.NoError(t, d.SetClusterID("a"))
	must.NoError(t, d.SetClusterID("a"))
	if err := d.SetClusterID("b"); err == nil || d.ClusterID() != "a" {
		t.Errorf("got %v and cluster %q", err, d.ClusterID())
	}
}

func TestAClosedDirectoryIsNotWritten(t *testing.T) {
	d := mustOpen(t, vfs.NewMem())
	must.NoError(t, d.Close())
	if err := d.MarkCleanStop(1); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestAParentExcludesANode(t *testing.T) {
	disk := vfs.NewMem()
	_, err := LockParent(disk, "data")
	must.NoError(t, err)
	if _, err := Open(disk, "data", 1); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("got %v", err)
	}
}
