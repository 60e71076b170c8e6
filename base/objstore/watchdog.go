package objstore

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
)

// StallTimeout ends a call to the store that has moved no byte for this long. A call that is merely slow goes on.
const StallTimeout = 15 * time.Second

var errStalled = backoff.Retriable(fmt.Errorf("the store has not answered for %v", StallTimeout))

// A watchdog cancels its context once StallTimeout has passed since the last call of feed.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func watch(ctx context.Context) *watchdog {
	w := new(watchdog)
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(StallTimeout, func() { w.cancel(errStalled) })
	return w
}

func (w *watchdog) feed() { w.timer.Reset(StallTimeout) }

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain replaces an error that only says that the call was cancelled.
func (w *watchdog) explain(err error) error {
	if err != nil && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}

// Watched returns a view of a store in which every call ends once it has stalled for [StallTimeout].
// Whoever reads an object must not pause for that long either.
func Watched(s Store) Store { return watched{s} }

type watched struct{ Store }

type watchedContent struct {
	io.ReaderAt
	*watchdog
}

func (c watchedContent) ReadAt(p []byte, off int64) (int, error) {
	c.feed()
	return c.ReaderAt.ReadAt(p, off)
}

func (s watched) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	w := watch(ctx)
	defer w.stop()
	return w.explain(s.Store.Put(w.ctx, name, watchedContent{content, w}, size))
}

type watchedBody struct {
	io.ReadCloser
	*watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.feed()
	n, err := b.ReadCloser.Read(p)
	return n, b.explain(err)
}

func (b watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (s watched) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	w := watch(ctx)
	body, err := s.Store.Get(w.ctx, name, offset, length)
	if err != nil {
		defer w.stop()
		return nil, w.explain(err)
	}
	return watchedBody{body, w}, nil
}

func (s watched) List(ctx context.Context, prefix string, each func(string) error) error {
	w := watch(ctx)
	defer w.stop()
	return w.explain(s.Store.List(w.ctx, prefix, func(name string) error {
		w.timer.Stop()
		defer w.feed()
		return each(name)
	}))
}

func (s watched) Delete(ctx context.Context, name string) error {
	w := watch(ctx)
	defer w.stop()
	return w.explain(s.Store.Delete(w.ctx, name))
}
