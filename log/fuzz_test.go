package log

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/protocol/record"
)

// FuzzRecovery overwrites or cuts one file of a partition, and starts again. The log may refuse to
// open; if it opens, it serves whole batches in order, and takes more.
func FuzzRecovery(f *testing.F) {
	for file := range uint8(12) {
		f.Add(file, uint16(8), []byte{0x7f, 0xff}, false, file%2 == 0)
		f.Add(file, uint16(200), []byte(placed(plain(5, 1), 4, 0)), true, file%2 == 1)
	}
	f.Add(uint8(1), uint16(5), []byte("0"), false, true) // an offset far ahead, in a segment that is not read at the start
	f.Fuzz(func(t *testing.T, file uint8, at uint16, patch []byte, cut, synced bool) {
		r := newRig(t, segmentBytes(3*170))
		r.fill(5)
		r.add(sequenced(7, 0, 0, 1, 2), 2)
		if synced {
			r.restart()
		}
		r.add(sequenced(7, 0, 2, 3), 3)
		r.kill()
		files := r.tree(dataDir)
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" || content == "directory" })
		paths := slices.Sorted(maps.Keys(files))
		r.edit(paths[int(file)%len(paths)], func(b []byte) []byte {
			from := int(at) % len(b)
			if cut {
				return append(b[:from], patch...)
			}
			copy(b[from:], patch)
			return b
		})
		if r.boot() != nil {
			return
		}
		bounds := r.Bounds()
		for next := bounds.Start; next < bounds.End; {
			rg, err := r.Read(next, bounds.End, unlimited, true)
			data, err := drain(rg, err)
			if err != nil {
				return // damage that recovery did not have to read is found now
			}
			if len(data) == 0 || rg.Next() <= next {
				t.Fatalf("reading from %d of %+v leads nowhere", next, bounds)
			}
			next = rg.Next()
		}
		last := plain(3, 9)
		added := r.add(last, 1<<31-1)
		equal(t, "the next offset", added.First, bounds.End)
		got, err := drain(r.Read(added.First, r.Bounds().End, unlimited, true))
		if err == nil && !bytes.HasSuffix(got, last[record.HeaderSize:]) {
			t.Fatalf("read back %x", got)
		}
	})
}
