package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// StopSignals lists the signals that ask for a clean stop. SIGHUP is among them, unless the process
// was started with it ignored, as by nohup.
func StopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// UntilInterrupted returns a context that the first stop signal ends. A second signal kills the process.
func UntilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, StopSignals()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
