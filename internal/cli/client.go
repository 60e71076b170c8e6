package cli

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// clientWork is a lasting command that lives in another package.
type clientWork func(context.Context, *kgo.Client) error

func (work clientWork) keepRunning(ctx context.Context, s *session) error { return work(ctx, s.client) }

// WithClient connects as the commands of this package do, and runs work with a context that a signal ends.
func (c *Connection) WithClient(streams Streams, work func(context.Context, *kgo.Client) error) error {
	return c.runLasting(streams, clientWork(work))
}
