package vfs

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// durableFile returns an open file whose name and contents are synced.
func durableFile(m *Mem, name, data string) File {
	check(WriteAtomic(m, name, []byte(data)))
	return must.Value(m.Open(name))
}

// outcomes returns every state that a power loss after story was seen to leave.
func outcomes(story func(*Mem)) []string {
	seen := map[string]bool{}
	for seed := range 400 {
		m := NewMem()
		story(m)
		m.PowerLoss(seeded(seed))
		seen[tree(m, "/")] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestPowerLossOutcomes(t *testing.T) {
	for name, tc := range map[string]struct {
		story func(*Mem)
		want  []string // the first is what is left when everything unsynced is lost
	}{
		"one directory keeps a prefix": {func(m *Mem) {
			put(m, "a", "1")
			put(m, "b", "2")
			check(m.Remove("a"))
		}, []string{"", "a=1", "a=1 b=2", "b=2"}},

		"directories are independent": {func(m *Mem) {
			check(errors.Join(MkdirDurable(m, "x"), MkdirDurable(m, "y")))
			put(m, "x/a", "1")
			put(m, "y/b", "2")
		}, []string{"x/() y/()", "x/(a=1) y/()", "x/() y/(b=2)", "x/(a=1) y/(b=2)"}},

		"a synced directory needs its own name": {func(m *Mem) {
			check(m.MkdirAll("x"))
			durableFile(m, "x/a", "1")
		}, []string{"", "x/(a=1)"}},

		"a rename replaces atomically": {func(m *Mem) {
			durableFile(m, "a", "old")
			durableFile(m, "b", "new")
			check(m.Rename("b", "a"))
		}, []string{"a=old b=new", "a=new"}},

		"a rename between directories is atomic and in order": {func(m *Mem) {
			check(errors.Join(MkdirDurable(m, "x"), MkdirDurable(m, "y")))
			put(m, "x/a", "1")
			check(m.Rename("x/a", "y/a"))
			put(m, "x/b", "2")
		}, []string{"x/() y/()", "x/(a=1) y/()", "x/() y/(a=1)", "x/(b=2) y/(a=1)"}},

		"syncing either side keeps a rename": {func(m *Mem) {
			check(MkdirDurable(m, "x"))
			durableFile(m, "x/a", "1")
			check(errors.Join(m.Rename("x/a", "a"), m.SyncDir("x")))
		}, []string{"a=1 x/()"}},

		"a removed tree comes back in part": {func(m *Mem) {
			check(MkdirDurable(m, "x"))
			durableFile(m, "x/a", "1")
			durableFile(m, "x/b", "2")
			check(m.RemoveAll("x"))
		}, []string{"x/(a=1 b=2)", "x/(b=2)", "x/()", ""}},

		"a truncation is undone, also under a later growth": {func(m *Mem) {
			f := durableFile(m, "f", "abcd")
			check(f.Truncate(2))
			check(f.Allocate(3))
		}, []string{"f=abcd", "f=ab", "f=ab\x00"}},

		"an overwrite within a sector is whole": {func(m *Mem) {
			must.Value(durableFile(m, "f", "abcd").WriteAt([]byte("XY"), 1))
		}, []string{"f=abcd", "f=aXYd"}},

		"a failed sync forgets what it had to write": {func(m *Mem) {
			f := durableFile(m, "f", "a")
			must.Value(f.WriteAt([]byte("bcd"), 1))
			m.Intercept(func(Op, string) error { return syscall.EIO })
			wantErr(t, "sync", f.Sync(), syscall.EIO)
			m.Intercept(nil)
			must.Value(f.WriteAt([]byte("c"), 2))
			check(f.Sync())
			if got := tree(m, "/"); got != "f=abcd" {
				t.Errorf("before the power loss: %q", got)
			}
		}, []string{"f=a\x00c\x00"}},
	} {
		if got := outcomes(tc.story); !slices.Equal(got, slices.Sorted(slices.Values(tc.want))) {
			t.Errorf("%s: left %q, want %q", name, got, tc.want)
		}
		m := NewMem()
		tc.story(m)
		m.PowerLoss(nil)
		if tree(m, "/") != tc.want[0] {
			t.Errorf("%s: losing everything left %q, want %q", name, tree(m, "/"), tc.want[0])
		}
	}
}

func TestPowerLossTearsOnlyTheUnsyncedTail(t *testing.T) {
	synced, tail := strings.Repeat("s", 700), strings.Repeat("t", 2000)
	story := func(m *Mem) { must.Value(durableFile(m, "f", synced).WriteAt([]byte(tail), 700)) }
	states := outcomes(story)
	if !slices.Equal(states, outcomes(story)) {
		t.Error("the same seeds gave other outcomes")
	}
	kinds := map[string]bool{}
	for _, state := range states {
		left, ok := strings.CutPrefix(state, "f="+synced)
		switch {
		case !ok || len(left) > len(tail):
			t.Fatalf("left %q", state)
		case left == "":
			kinds["lost"] = true
		case left == tail:
			kinds["kept"] = true
		case strings.HasPrefix(tail, left):
			kinds["prefix"] = true
		case strings.Trim(left, "t\x00") != "":
			kinds["garbage"] = true
		case strings.HasSuffix(left, "t"):
			kinds["hole"] = true
		default:
			kinds["zeros"] = true
		}
	}
	if len(kinds) != 6 {
		t.Errorf("saw only %v", kinds)
	}
}

func TestSyncedFilesSurviveAnyHistory(t *testing.T) {
	for seed := range 200 {
		r, m := seeded(seed), NewMem()
		f := durableFile(m, "f", "")
		for i := range 30 {
			switch at := r.Int64N(3000); r.IntN(5) {
			case 0:
				check(f.Truncate(at))
			case 1:
				check(f.Sync())
			case 2:
				m.PowerLoss(r)
				f = must.Value(m.Open("f"))
			default:
				must.Value(f.WriteAt(bytes.Repeat([]byte{byte(i)}, r.IntN(1000)), at))
			}
		}
		check(f.Sync())
		want := must.Value(ReadFile(m, "f"))
		m.PowerLoss(r)
		if !bytes.Equal(must.Value(ReadFile(m, "f")), want) || m.Used() != int64(len(want)) {
			t.Fatalf("seed %d: a synced file changed", seed)
		}
	}
}

func TestPowerLossEndsHandlesAndLocks(t *testing.T) {
	m := NewMem()
	f, old := durableFile(m, "f", "1"), must.Value(m.Lock("f"))
	m.PowerLoss(nil)
	wantErr(t, "write", errOf(f.WriteAt([]byte("2"), 0)), os.ErrClosed)
	must.Value(m.Lock("f"))
	check(errors.Join(f.Close(), old.Close()))
	wantErr(t, "lock after closing the dead one", errOf(m.Lock("f")), ErrLocked)
	if m.OpenFiles() != 1 || m.Used() != 1 {
		t.Errorf("%d open files, %d bytes", m.OpenFiles(), m.Used())
	}
}

func TestFullDisk(t *testing.T) {
	m := NewMem()
	m.SetCapacity(10)
	reserved, f := durableFile(m, "reserved", ""), durableFile(m, "f", "")
	check(reserved.Allocate(4))
	if n, err := f.WriteAt([]byte("12345678"), 0); n != 6 || !IsFull(err) {
		t.Errorf("wrote %d: %v", n, err)
	}
	wantErr(t, "allocate", reserved.Allocate(5), syscall.ENOSPC)
	wantErr(t, "atomic write", WriteAtomic(m, "new", []byte("x")), syscall.ENOSPC)
	m.SetCapacity(0)
	must.Value(reserved.WriteAt([]byte("fits"), 0))
	check(errors.Join(m.Rename("f", "g"), m.Remove("g"), m.SyncDir("/")))
	if m.Used() != 10 {
		t.Errorf("%d bytes used while the removed file is open", m.Used())
	}
	check(f.Close())
	if got := tree(m, "/"); got != "reserved=fits" || m.Used() != 4 || m.OpenFiles() != 1 {
		t.Errorf("left %q in %d bytes, with %d open files", got, m.Used(), m.OpenFiles())
	}
	m.SetCapacity(-1)
	check(reserved.Allocate(100))
}

func TestIntercept(t *testing.T) {
	m := NewMem()
	var seen []string
	m.Intercept(func(op Op, name string) error {
		seen = append(seen, op.String()+" "+name)
		if op == OpWrite || op == OpRemove {
			return syscall.EIO
		}
		return nil
	})
	wantErr(t, "write", WriteAtomic(m, "f", []byte("abcd")), syscall.EIO)
	m.Intercept(nil)
	if want := []string{"create f.tmp", "write f.tmp", "remove f.tmp"}; !slices.Equal(seen, want) || tree(m, "/") != "f.tmp=ab" {
		t.Errorf("saw %q and left %q", seen, tree(m, "/"))
	}
}

// failNth runs work with its first operation failing, then its second, and so on until none does.
func failNth(setUp func(*Mem), work func(*Mem) error, after func(m *Mem, err error)) {
	for n, failed := 1, true; failed; n++ {
		m, left := NewMem(), n
		setUp(m)
		m.Intercept(func(Op, string) error {
			left--
			if left == 0 {
				return syscall.EIO
			}
			return nil
		})
		err := work(m)
		m.Intercept(nil)
		after(m, err)
		failed = left <= 0
	}
}

func TestWriteAtomicLeavesOldOrNew(t *testing.T) {
	for seed := range 50 {
		failNth(func(m *Mem) { durableFile(m, "f", "old") },
			func(m *Mem) error { return WriteAtomic(m, "f", []byte("newer")) },
			func(m *Mem, err error) {
				wantErr(t, "the temporary file", errOf(m.Open("f.tmp")), os.ErrNotExist)
				m.PowerLoss(seeded(seed))
				if got := string(must.Value(ReadFile(m, "f"))); got != "newer" && (got != "old" || err == nil) {
					t.Errorf("seed %d: %q after %v", seed, got, err)
				}
			})
	}
}

func TestMkdirDurableFinishesAFailedAttempt(t *testing.T) {
	work := func(m *Mem) error { return MkdirDurable(m, "/a/b/c") }
	failNth(func(*Mem) {}, work, func(m *Mem, err error) {
		if err != nil {
			check(work(m))
		}
		m.PowerLoss(nil)
		if tree(m, "/") != "a/(b/(c/()))" {
			t.Errorf("after %v: left %q", err, tree(m, "/"))
		}
	})
}
