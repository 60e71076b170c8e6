package cli

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// clientWork is a lasting command that lives in another package.
type clientWork func(context.Context, *kgo.Client) error

func (work clientWork) keepRunning(ctx context.Context, s *Session) error { return work(ctx, s.Client) }

// WithClient connects as the commands of this package do, and runs work with a context that a signal ends.
func (c *Connection) WithClient(streams Streams, work func(context.Context, *kgo.Client) error) error {
	return c.RunUntilInterrupted(streams, clientWork(work))
}
