// Package kservetest gives a test a Kafka cluster of its own.
package kservetest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/kserve-broker/kserve"
)

// New starts a cluster that is closed when the test ends, or fails the test. The nodes' log is part
// of the test's output, so it shows after a failure or with -v; [kserve.Logger] sends it elsewhere.
func New(t testing.TB, options ...kserve.Option) *kserve.Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	logger := kserve.Logger(slog.New(slog.NewTextHandler(t.Output(), nil)))
	c, err := kserve.Start(ctx, append([]kserve.Option{logger}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("closing the cluster: %v", err)
		}
	})
	return c
}
