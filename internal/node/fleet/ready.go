package fleet

import (
	"context"
	"errors"
	"time"
)

const (
	// firstReport is longer than a start takes whose peers are all there, election included.
	firstReport = 3 * time.Second
	// reportInterval keeps a long wait from flooding the log.
	reportInterval = 30 * time.Second
)

var (
	errStarting = errors.New("the nodes are starting")
	errStopping = errors.New("the process is stopping")
)

// watch starts the goroutines that follow the nodes until they are ready.
func (f *Fleet) watch() {
	f.watchers.Go(func() {
		if err := f.becomeReady(); err != nil {
			f.end(err)
			return
		}
		close(f.ready)
	})
	f.watchers.Go(f.reportWaiting)
}

// becomeReady waits until every node is ready and every broker lists the others, so that a client's
// first request, to any of them, can place a replica on each.
func (f *Fleet) becomeReady() error {
	if err := f.awaitNodes(f.life, f.nodes, nil); err != nil {
		return err
	}
	defer f.network.BarClients(false)
	return f.applySeed(f.life)
}

// reportWaiting tells the user why the ready line is slow to come.
func (f *Fleet) reportWaiting() {
	timer := time.NewTimer(firstReport)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			if err := f.Ready(); err != nil && !errors.Is(err, errStopping) {
				f.logger.Warn("not ready yet", "reason", err)
			}
			timer.Reset(reportInterval)
		case <-f.ready:
			return
		case <-f.life.Done():
			return
		}
	}
}

// AwaitReady waits until the fleet has first been able to serve, a node fails, or ctx ends.
func (f *Fleet) AwaitReady(ctx context.Context) error {
	select {
	case <-f.ready:
		return f.Err()
	case <-f.life.Done():
		return f.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ready returns why the fleet cannot serve right now, or nil.
func (f *Fleet) Ready() error {
	if err := f.Err(); err != nil {
		return err
	}
	if !isClosed(f.started) {
		return errStarting
	}
	for _, n := range f.nodes {
		r, err := f.running(n)
		if err == nil {
			err = r.Ready()
		}
		if err != nil {
			return n.wrapError(err)
		}
	}
	if !isClosed(f.ready) {
		return errors.New("the brokers do not list each other yet")
	}
	return nil
}

// Done is closed once a node has failed for good, or Close has been called. After a failure the
// other nodes run on until Close.
func (f *Fleet) Done() <-chan struct{} { return f.life.Done() }

// Err returns why Done is closed, or nil while it is open.
func (f *Fleet) Err() error { return context.Cause(f.life) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
