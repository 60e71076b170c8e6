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
		return // Whoever sets that variable wants the core dump too.
	}
	// A core dump would hold keys, passwords and records. One byte is too little for a file, and is the only limit
	// at which Linux pipes no dump to a collector such as apport. The call fails only if the limit is 0 already.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{Cur: 1, Max: 1})
	debug.SetTraceback("crash")
}
