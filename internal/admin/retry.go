package admin

import (
	"context"

	"github.com/kserve-broker/kserve/base/backoff"
)

// Retry calls try, with pauses in between, until try reports that it is done or returns an error. It calls
// try at least once. If the context ends during a pause, Retry returns the context's cause.
func Retry(ctx context.Context, pauses backoff.Backoff, try func() (done bool, err error)) error {
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		if !pauses.Sleep(ctx) {
			return context.Cause(ctx)
		}
	}
}
