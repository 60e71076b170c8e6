package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutputOutlastsAReaderThatStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		q := &outputQueue{out: writer}
		const lineBytes, excess = 1024, 7
		const kept = 1 + maxQueuedOutput/lineBytes // one is being written
		line := func(i int) string { return fmt.Sprintf("%0*d\n", lineBytes-1, i) }
		began := time.Now()
		for i := range kept + excess {
			fmt.Fprint(q, line(i))
		}
		if time.Since(began) != outputPatience {
			t.Errorf("the writes took %v, want one wait of %v", time.Since(began), outputPatience)
		}

		lines := bufio.NewReader(reader)
		expect := func(want string) {
			t.Helper()
			got, err := lines.ReadString('\n')
			if got != want {
				t.Fatalf("got %q and %v, want %q", strings.TrimLeft(got, "0"), err, strings.TrimLeft(want, "0"))
			}
		}
		for i := range kept {
			expect(line(i))
		}
		expect("kserve: 7 lines were dropped here, as nothing read them\n")

		// The reader has caught up, so a write waits for it again.
		synctest.Wait()
		written := make(chan time.Time, 1)
		go func() {
			fmt.Fprintln(q, "later")
			written <- time.Now()
		}()
		time.Sleep(outputPatience / 2)
		expect("later\n")
		if !(<-written).Equal(began.Add(outputPatience * 3 / 2)) {
			t.Error("the write did not end when its line was read")
		}
	})
}
