package objstore

import (
	"context"
	"io"
)

// A Store keeps objects, each under a name whose parts are separated by slashes. It is safe for
// concurrent use, and shows what a finished Put has stored to every later call, on any node.
// It marks a failure that is worth another attempt with backoff.Retriable.
type Store interface {
	// Put durably stores an object, replacing any of that name. Nobody ever sees a part of it.
	// After an error it may or may not exist.
	Put(ctx context.Context, name string, content io.ReaderAt, size int64) error
	// Get reads length bytes from an offset, or with [ToEnd] all that follow it. A missing object is
	// [io/fs.ErrNotExist]. The length must not be 0. The reader gives less if the object ends sooner,
	// and a read that starts past the end may fail.
	Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// List calls each for the objects whose names begin with a prefix, which is empty or ends in a
	// slash, and stops at its first error. each may delete the object. The order is not defined.
	// An unfinished Put is not listed, unless by a name that ends in [PartSuffix].
	List(ctx context.Context, prefix string, each func(name string) error) error
	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, name string) error
	// Close frees idle connections. No call may be under way.
	Close()
}

// ToEnd is the length that reads the rest of an object. The stores take any negative length for it.
const ToEnd = -1
