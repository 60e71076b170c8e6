//go:build unix

package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// abortOnCrash makes a panic or a fatal error end the process by SIGABRT. Go's own exit code for
// them is 2, which here means a misused flag, and after which systemd does not restart the service.
func abortOnCrash() {
	if os.Getenv("GOTRACEBACK") == "crash" {
		return // whoever sets that wants the core dump too
	}
	// A core dump would hold keys, passwords and records. Lowering a limit cannot fail.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, new(syscall.Rlimit))
	debug.SetTraceback("crash")
}
