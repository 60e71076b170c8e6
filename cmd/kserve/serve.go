package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/node/limits"
	"github.com/kserve-broker/kserve/protocol"
)

// signalEcho is how long a repeated signal is taken for a copy of the first. timeout(1), for one, signals its
// child and then its whole process group.
const signalEcho = 50 * time.Millisecond

type serveCommand struct{ serveflags.Flags }

// Run serves until a signal comes or a node fails.
func (c *serveCommand) Run() error {
	// The brokers must go on even if the reader of the log exits or stalls.
	signal.Ignore(syscall.SIGPIPE)
	log.SetOutput(&outputQueue{out: os.Stderr})
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.LogLevel)); err != nil {
		return err
	}
	slog.SetLogLoggerLevel(level)
	node, warnings, err := c.Settings(os.Environ())
	if err != nil {
		return err
	}
	initial, err := c.LoadSeed(os.Environ())
	if err != nil {
		return err
	}
	if len(node.FromEnvironment) > 0 {
		slog.Info("some settings come from the environment", "settings", node.FromEnvironment)
	}
	for _, warning := range warnings {
		slog.Warn(warning)
	}

	// Signals are caught from before the temporary directory exists, so that no signal leaves it behind.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, cli.StopSignals()...)
	disk, cleanUp := vfs.OS(), func() error { return nil }
	if c.Ephemeral {
		node.DataDir, err = os.MkdirTemp("", "kserve-")
		if err != nil {
			return fmt.Errorf("--ephemeral: %w: point TMPDIR at a writable directory", err)
		}
		disk, cleanUp = vfs.Ephemeral(), func() error { return os.RemoveAll(node.DataDir) }
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	served := make(chan error, 1)
	options := fleet.Options{
		Config: node, Brokers: cli.OrZero(c.Brokers), Controllers: cli.OrZero(c.Controllers),
		FS: disk, Network: protocol.TCP{}, Logger: slog.Default(), Limits: limits.Detect().Own(slog.Default()),
		HTTPAddr: c.HTTPAddr(), HTTPOptional: c.HTTP == "", HTTPToken: c.HTTPToken, MetricsToken: c.MetricsToken, Seed: initial,
	}
	go func() {
		served <- whileAlone(ctx, node, options.Network, func(ctx context.Context) error { return serve(ctx, options) })
	}()
	err = supervise(served, signals, stop)
	return cmp.Or(err, cleanUp())
}

// supervise waits for the result of serving. A first signal asks for a stop, and a second gives up
// on it. A hangup never does that, since the shell and the terminal each send one.
func supervise(served <-chan error, signals <-chan os.Signal, stop func()) error {
	select {
	case err := <-served:
		return err
	case <-signals:
		stop()
	}
	select {
	case err := <-served:
		return err
	case <-time.After(signalEcho):
	}
	for len(signals) > 0 {
		<-signals
	}
	slog.Info("stopping; a second signal exits at once")
	for {
		select {
		case err := <-served:
			return err
		case second := <-signals:
			if second != syscall.SIGHUP {
				return errors.New("a second signal cut the stop short; the next start recovers as after a crash")
			}
		}
	}
}

// serve runs a fleet until ctx ends, which is no error, or until a node fails.
func serve(ctx context.Context, o fleet.Options) error {
	f, err := fleet.Start(o)
	if err != nil {
		return err
	}
	if addr := f.HTTPAddr(); addr != "" {
		slog.Info("serving HTTP", "url", "http://"+addr)
	}
	if ca := f.CAFile(); ca != "" {
		printClientSettings(log.Writer(), o.Config, ca)
	}
	if f.AwaitReady(ctx) == nil {
		fmt.Fprintln(&outputQueue{out: os.Stdout}, "kserve ready:", strings.Join(f.Addrs(), ","))
	}
	select {
	case <-ctx.Done():
	case <-f.Done():
	}
	failure := f.Err()
	return cmp.Or(failure, f.Close())
}
