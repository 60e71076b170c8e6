package backoff

import "errors"

// Retriable marks an error as temporary: the call may succeed if it is repeated.
func Retriable(err error) error { return retriableError{err} }

// IsRetriable reports whether [Retriable] has marked an error, or one that it wraps.
func IsRetriable(err error) bool { return errors.As(err, new(retriableError)) }

type retriableError struct{ error }

func (e retriableError) Unwrap() error { return e.error }
