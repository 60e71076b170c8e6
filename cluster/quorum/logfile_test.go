package quorum

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func entries(term, first uint64, items ...string) *update {
	u := &update{hardState: hardState{term: term, vote: 1<<32 | 7, commit: 1}}
	for i, item := range items {
		u.entries = append(u.entries, &raftpb.Entry{Term: &term, Index: new(first + uint64(i)), Data: []byte(item)})
	}
	return u
}

func itemsOf(c *contents) (items []string) {
	for _, e := range c.update.entries {
		items = append(items, string(e.GetData()))
	}
	return items
}

func newLog(t testing.TB) (*vfs.Mem, *logFile) {
	disk := vfs.NewMem()
	must.NoError(t, vfs.MkdirDurable(disk, testDir))
	f, _, err := openLogFile(disk, testDir)
	must.NoError(t, err)
	must.NoError(t, f.replace(firstContents(clusterIdentity{"AAAAAAAAAAAAAAAAAAAAAA", []uint64{1<<32 | 7}}, 1<<32|7)))
	return disk, f
}

// sampleLog returns a log of three frames without its reserve, and where each starts.
func sampleLog(t testing.TB) (data []byte, starts []int) {
	disk, f := newLog(t)
	starts = []int{0}
	for _, u := range []*update{entries(2, 2, "a", "b"), entries(3, 3, "c")} {
		starts = append(starts, int(f.end))
		must.NoError(t, f.append(u))
	}
	data, err := vfs.ReadFile(disk, testLog)
	must.NoError(t, err)
	return data[:f.end], starts
}

func parse(data []byte) (*contents, error) { return (&logFile{path: testLog}).parse(data) }

func TestFormatIsFixed(t *testing.T) {
	const want = "000000363d221b04c60f3080" + "02" + "3a2c41414141414141414141414141414141414141414141028e80808020" +
		"8e80808020" + "180202028e8080802000000000" + "0802000200" +
		"00000014bbd750db911d1c53" + "048e808080200204" + "0a0404000261" + "0a0604000262" +
		"0000000edbc30adbe3311d9e" + "068e808080200202" + "0a0606000263"
	data, _ := sampleLog(t)
	if got := hex.EncodeToString(data); got != want {
		t.Errorf("wrote %s", got)
	}
	c, err := parse(data)
	must.NoError(t, err)
	if !slices.Equal(itemsOf(c), []string{"a", "c"}) || c.update.hardState != (hardState{3, 1<<32 | 7, 1}) {
		t.Errorf("read %+v", c)
	}
}

func TestTornLastFrameIsDropped(t *testing.T) {
	data, starts := sampleLog(t)
	for pos := starts[2]; pos < len(data); pos++ {
		flipped := bytes.Clone(data)
		flipped[pos] ^= 1
		for name, torn := range map[string][]byte{
			"cut":     data[:pos],
			"zeros":   slices.Concat(data[:pos], make([]byte, 1000)),
			"garbage": slices.Concat(data[:pos], bytes.Repeat([]byte{0xa5}, 1000)),
			"flipped": flipped,
			// As when an entry's data holds a copy of a frame.
			"a frame out of place": slices.Concat(data[:pos], data[starts[1]:starts[2]]),
		} {
			c, err := parse(torn)
			if err != nil || !slices.Equal(itemsOf(c), []string{"a", "b"}) || c.update.term != 2 {
				t.Fatalf("%s at %d: %+v, %v", name, pos, c, err)
			}
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	data, starts := sampleLog(t)
	for frame := range 2 {
		for pos := starts[frame]; pos < starts[frame+1]; pos++ {
			damaged := slices.Concat(data, make([]byte, 1000))
			damaged[pos] ^= 0x10
			expectError(t, second(parse(damaged)), fmt.Sprintf("%s is damaged at byte %d", testLog, starts[frame]), "kserve repair")
		}
	}
	expectError(t, second(parse(nil)), "damaged at byte 0")
	expectError(t, second(parse(data[:starts[1]-1])), "damaged at byte 0")

	for _, u := range []*update{entries(3, 5, "gap"), entries(3, 1, "below the snapshot"), {hardState: hardState{commit: 4}}} {
		frame, err := encodeFrame(int64(len(data)), u)
		must.NoError(t, err)
		expectError(t, second(parse(slices.Concat(data, frame))), fmt.Sprintf("damaged at byte %d", len(data)))
	}

	frame, err := encodeFrame(0, &contents{version: formatVersion + 1})
	must.NoError(t, err)
	expectError(t, second(parse(frame)), "has format 2", "newer release")
}

func failing(op vfs.Op) func(vfs.Op, string) error {
	return func(got vfs.Op, _ string) error {
		if got == op {
			return syscall.EIO
		}
		return nil
	}
}

func TestWhatWasReadIsMadeDurable(t *testing.T) {
	disk, f := newLog(t)
	must.NoError(t, f.append(entries(2, 2, "a")))
	disk.Intercept(failing(vfs.OpSync))
	expectError(t, f.append(entries(2, 3, "b")), syscall.EIO.Error())
	disk.Intercept(nil)

	f, _, err := openLogFile(disk, testDir)
	must.NoError(t, err)
	must.NoError(t, f.syncRecovered())
	disk.PowerLoss(nil)
	_, c, err := openLogFile(disk, testDir)
	must.NoError(t, err)
	if !slices.Equal(itemsOf(c), []string{"a", "b"}) {
		t.Errorf("kept %q", itemsOf(c))
	}
}

func TestNothingIsAppendedUnderANameThatMayVanish(t *testing.T) {
	disk, f := newLog(t)
	disk.Intercept(failing(vfs.OpSyncDir))
	expectError(t, f.append(entries(2, 2, "a")), syscall.EIO.Error())
	disk.Intercept(nil)
	must.NoError(t, f.append(entries(2, 2, "a")))
	disk.PowerLoss(nil)
	_, c, err := openLogFile(disk, testDir)
	must.NoError(t, err)
	if c == nil || !slices.Equal(itemsOf(c), []string{"a"}) {
		t.Errorf("kept %+v", c)
	}
}
