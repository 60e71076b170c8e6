package main

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kserve-broker/kserve/base/must"
)

func TestACrashHandsNoCoreDumpToTheSystemsCollector(t *testing.T) {
	var own, got unix.Rlimit
	must.NoError(t, unix.Getrlimit(unix.RLIMIT_CORE, &own))
	p := launch(t, t.TempDir(), anyPort)
	p.ready()
	must.NoError(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_CORE, nil, &got))
	if got.Cur > 1 || got.Cur == 0 && own.Max > 0 {
		t.Errorf("the limit on core dumps is %d, want 1", got.Cur)
	}
}
