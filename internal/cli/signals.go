package cli

import (
	"os"
	"os/signal"
	"syscall"
)

// StopSignals lists the signals that ask for a clean stop. A closed terminal's is among them, unless
// the process was started to outlast that, as by nohup.
func StopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}
