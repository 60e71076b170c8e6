package datadir

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

// datedFS gives the files in memory times, in milliseconds from some moment. A file without an entry is from that moment.
type datedFS struct {
	vfs.FS
	times map[string][2]int64
}

func (d datedFS) Times(name string) vfs.Times {
	if _, err := vfs.ReadFile(d.FS, name); err != nil {
		return vfs.Times{}
	}
	t := d.times[filepath.Base(name)]
	return vfs.Times{Made: time.UnixMilli(t[0]), Modified: time.UnixMilli(t[1])}
}

func TestACopyOfFormat1ShowsByFilesThatWereWrittenOneAfterTheOther(t *testing.T) {
	for name, tc := range map[string]struct {
		format               int
		metadata, first, end [2]int64
		want                 bool
	}{
		"copied within one tick":             {1, [2]int64{0, 0}, [2]int64{0, 0}, [2]int64{0, 0}, true},
		"copied slowly":                      {1, [2]int64{0, 1000}, [2]int64{1000, 60_000}, [2]int64{60_000, 90_000}, true},
		"a copy of format 2":                 {2, [2]int64{0, 0}, [2]int64{0, 0}, [2]int64{0, 0}, false},
		"a node that has run for a moment":   {1, [2]int64{0, 40}, [2]int64{20, 24}, [2]int64{24, 24}, false},
		"an idle node":                       {1, [2]int64{0, 1001}, [2]int64{0, 0}, [2]int64{0, 0}, false},
		"a node stopped after its snapshot":  {1, [2]int64{5000, 5000}, [2]int64{20, 24}, [2]int64{24, 5004}, false},
		"a node that has a new metadata log": {1, [2]int64{5000, 5400}, [2]int64{20, 24}, [2]int64{5100, 5100}, false},
	} {
		disk := datedFS{vfs.NewMem(), map[string][2]int64{"metadata.log": tc.metadata, "0.log": tc.first, "9.log": tc.end}}
		files := map[string][]byte{metadataLog: nil, "t-0/0.log": nil, "t-0/9.log": nil}
		files[identityFile] = identity{format: tc.format, node: 1}.encode()
		for file, data := range files {
			path := filepath.Join("data", file)
			if err := vfs.MkdirDurable(disk, filepath.Dir(path)); err != nil {
				t.Fatal(err)
			}
			if err := vfs.WriteAtomic(disk, path, data); err != nil {
				t.Fatal(err)
			}
		}
		for _, run := range []string{"first", "second"} {
			d, err := Open(disk, "data", 1)
			if err != nil {
				t.Fatal(err)
			}
			if got := d.WrittenInOneGo(); got != tc.want {
				t.Errorf("%s, in its %s run: got %v", name, run, got)
			}
			if err := d.Close(); err != nil {
				t.Fatal(err)
			}
			disk.times["metadata.log"] = [2]int64{0, 100_000}
		}
	}
}
