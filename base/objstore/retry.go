package objstore

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
)

// RetryTime is how long a call to a store of [Retrying] is repeated after its first failure.
const RetryTime = 30 * time.Second

// A CallError marks the failure of a call to a store of [Retrying], so that a caller who also talks to brokers does not
// take it for a broker's failure.
type CallError struct{ error }

func (e CallError) Unwrap() error { return e.error }

// retries paces the attempts at one call.
type retries struct {
	since time.Time // of the first failure
	pause backoff.Backoff
}

// after returns nil once it is time for another attempt, and otherwise the error that ends the call.
func (r *retries) after(ctx context.Context, failure error) error {
	switch {
	case !backoff.IsRetriable(failure):
		return CallError{failure}
	case r.since.IsZero():
		r.since, r.pause = time.Now(), backoff.New(100*time.Millisecond, 3*time.Second)
	case time.Since(r.since) >= RetryTime:
		return CallError{fmt.Errorf("%w; gave up after %v: check the store, and run the command again", failure, RetryTime)}
	}
	if !r.pause.Sleep(ctx) {
		return context.Cause(ctx)
	}
	return nil
}

func (r *retries) do(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := r.after(ctx, err); err != nil {
			return err
		}
	}
}

// Retrying returns a view of a store that repeats a call after a retriable failure, for up to [RetryTime].
// It is for callers that would otherwise have to give up, and whose objects do not change while they are read.
func Retrying(s Store) Store { return retrying{s} }

type retrying struct{ Store }

func (s retrying) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	return new(retries).do(ctx, func() error { return s.Store.Put(ctx, name, content, size) })
}

func (s retrying) Delete(ctx context.Context, name string) error {
	return new(retries).do(ctx, func() error { return s.Store.Delete(ctx, name) })
}

// List collects the names in memory first, so that a repeated listing passes no name to each twice.
func (s retrying) List(ctx context.Context, prefix string, each func(name string) error) error {
	var names []string
	err := new(retries).do(ctx, func() error {
		names = names[:0]
		return s.Store.List(ctx, prefix, func(name string) error {
			names = append(names, name)
			return nil
		})
	})
	for i := 0; i < len(names) && err == nil; i++ {
		err = each(names[i])
	}
	return err
}

func (s retrying) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	d := &retriedBody{ctx: ctx, get: func() (io.ReadCloser, error) { return s.Store.Get(ctx, name, offset, length) }}
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

// retriedBody is the body of an object, over as many requests as it takes.
type retriedBody struct {
	io.ReadCloser
	ctx       context.Context
	get       func() (io.ReadCloser, error)
	retries   retries
	delivered int64
	err       error // the failure that has ended the download
}

// open repeats the first request and skips what has been delivered, as not every server honours a range.
func (d *retriedBody) open() error {
	return d.retries.do(d.ctx, func() error {
		body, err := d.get()
		if err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, body, d.delivered); err != nil {
			_ = body.Close()
			return err
		}
		d.ReadCloser = body
		return nil
	})
}

// Read restarts [RetryTime] whenever the download makes progress.
func (d *retriedBody) Read(p []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.ReadCloser.Read(p)
	if n > 0 {
		d.delivered += int64(n)
		d.retries = retries{}
	}
	if !backoff.IsRetriable(err) {
		return n, err
	}
	_ = d.Close()
	d.ReadCloser = io.NopCloser(nil) // Close needs a body even if no further request succeeds.
	d.err = d.retries.after(d.ctx, err)
	if d.err == nil {
		d.err = d.open()
	}
	return n, d.err
}
