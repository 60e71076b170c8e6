package vfs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const testPatience = 4 * time.Second

// watched is a disk with a running watch, and one file.
type watched struct {
	*Watch
	t    *testing.T
	mem  *Mem
	file File

	mu   sync.Mutex
	told []Condition
}

func withWatch(t *testing.T, test func(w *watched)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		mem := NewMem()
		w := &watched{Watch: NewWatch(mem, "/", testPatience), t: t, mem: mem}
		w.file = w.create("file")
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() {
			w.Run(ctx, func(*Trouble) {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.told = slices.Compact(append(w.told, w.Condition()))
			})
		})
		test(w)
	})
}

func (w *watched) create(name string) File {
	f, err := w.Create(name)
	if err != nil {
		w.t.Fatal(err)
	}
	return f
}

// wantAfter waits, and checks all the conditions that have been told.
func (w *watched) wantAfter(d time.Duration, want string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Trim(fmt.Sprint(w.told), "[]"); got != want {
		w.t.Errorf("the disk has been %q, want %q", got, want)
	}
}

// delay makes an operation on the file slow.
func (w *watched) delay(slow Op, d time.Duration) {
	w.mem.Intercept(func(op Op, name string) error {
		if op == slow && name == "file" {
			time.Sleep(d)
		}
		return nil
	})
}

func (w *watched) write(f File, bytes int) { _, _ = f.WriteAt(make([]byte, bytes), 0) }

func TestDiskIsFullUntilItHasRoomForWhatItRefused(t *testing.T) {
	withWatch(t, func(w *watched) {
		w.mem.SetCapacity(minFreeBytes + 100)
		w.write(w.file, 2*minFreeBytes)
		_ = w.file.Truncate(0)
		w.wantAfter(time.Second, "full")
		w.wantAfter(time.Minute, "full")
		w.mem.SetCapacity(2 * minFreeBytes)
		w.wantAfter(4*time.Second, "full writable")
		if used := w.mem.Used(); used != 0 {
			w.t.Errorf("the probes have left %d bytes", used)
		}
		w.mem.Intercept(func(op Op, name string) error {
			w.t.Errorf("%v %s on an idle disk", op, name)
			return nil
		})
		time.Sleep(time.Minute)
	})
}

func TestRefusalsCountOnlyIfTheyLast(t *testing.T) {
	for refusal, want := range map[error]string{syscall.ENOSPC: "full", syscall.EIO: "failing"} {
		withWatch(t, func(w *watched) {
			w.mem.Intercept(func(op Op, name string) error {
				if op == OpWrite && name == "file" {
					return refusal
				}
				return nil
			})
			for range 5 {
				w.write(w.file, 10)
				w.wantAfter(15*time.Second, "")
			}
			for range 10 {
				w.write(w.file, 10)
				time.Sleep(time.Second)
			}
			w.wantAfter(0, want)
			w.wantAfter(4*time.Second, want+" writable")
		})
	}
}

func TestFullDiskIsKnownFromTheStart(t *testing.T) {
	for room, want := range map[int64]Condition{minFreeBytes - 1: Full, minFreeBytes: Writable} {
		mem := NewMem()
		mem.SetCapacity(room)
		w := NewWatch(mem, "/", testPatience)
		w.Check()
		if got := w.Condition(); got != want {
			t.Errorf("with %d bytes of room it is %v, want %v", room, got, want)
		}
	}
}

func TestAStallSaysHowLongItHasLasted(t *testing.T) {
	withWatch(t, func(w *watched) {
		w.delay(OpWrite, 2*time.Minute)
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() { w.write(w.file, 10) })
		w.wantAfter(time.Minute+time.Second, "stalled")
		if got := w.Trouble().Error(); !strings.Contains(got, "has not returned for 1m") {
			t.Errorf("after a minute: %s", got)
		}
	})
}

func TestSlowDiskIsNotStalled(t *testing.T) {
	const stalled = "stalled writable"
	for name, tc := range map[string]struct {
		op    Op
		bytes int
		takes time.Duration
		want  string
	}{
		"a slow write":         {OpWrite, 10, testPatience - watchTick, ""},
		"a stalled write":      {OpWrite, 10, testPatience + time.Second, stalled},
		"a slow sync":          {OpSync, 10, testPatience - watchTick, ""},
		"a stalled sync":       {OpSync, 10, testPatience + time.Second, stalled},
		"a large sync":         {OpSync, 8 * slowestRate, testPatience + 7*time.Second, ""},
		"a stalled large sync": {OpSync, 8 * slowestRate, testPatience + 9*time.Second, stalled},
	} {
		t.Run(name, func(t *testing.T) {
			withWatch(t, func(w *watched) {
				other := w.create("other")
				w.delay(tc.op, tc.takes)
				var busy sync.WaitGroup
				busy.Go(func() {
					w.write(w.file, tc.bytes)
					_ = w.file.Sync()
				})
				for range 200 { // Writes to other files go on meanwhile.
					w.write(other, 10)
					time.Sleep(100 * time.Millisecond)
				}
				busy.Wait()
				w.wantAfter(0, tc.want)
			})
		})
	}
}

func TestLargeSyncHidesNoStallOfTheWholeDisk(t *testing.T) {
	withWatch(t, func(w *watched) {
		w.write(w.file, 8*slowestRate)
		resume := make(chan struct{})
		w.mem.Intercept(func(Op, string) error {
			<-resume
			return nil
		})
		var busy sync.WaitGroup
		busy.Go(func() { _ = w.file.Sync() })
		busy.Go(func() { w.write(w.file, 10) })
		w.wantAfter(testPatience+time.Second, "stalled")
		close(resume)
		busy.Wait()
	})
}
