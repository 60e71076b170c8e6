package rig

import (
	"context"
	"fmt"
	"testing"
	"time"
)

const (
	// Patience bounds a wait that ends soon unless something is broken. It leaves room for three
	// JVMs to start on two busy cores.
	Patience = 3 * time.Minute

	pollInterval = 20 * time.Millisecond
)

// Context returns a context that ends after Patience, or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Await calls check until it returns nil. If ctx ends first, the error says what check last saw.
func Await(ctx context.Context, check func() error) error {
	var last error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err // a check that ctx cut short says less than the one before it
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", last, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}
