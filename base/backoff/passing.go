package backoff

import "errors"

// Passing marks a failure as one that may be gone when the call is repeated.
func Passing(err error) error { return passingError{err} }

// IsPassing reports whether [Passing] has marked an error, or one that it wraps.
func IsPassing(err error) bool {
	_, marked := errors.AsType[passingError](err)
	return marked
}

type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }
