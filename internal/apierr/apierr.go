// Package apierr sorts the errors that are a caller's fault into classes. The HTTP API turns each
// class into a status, so the code that finds the mistake need not know about HTTP.
package apierr

import (
	"errors"
	"fmt"
)

// An error wraps one of these classes if the caller is at fault.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("not possible in the cluster's present state")
)

// Errorf returns an error that wraps class. Its message is the formatted text alone.
func Errorf(class error, format string, args ...any) error {
	return &classified{class, fmt.Sprintf(format, args...)}
}

type classified struct {
	class error
	text  string
}

func (c *classified) Error() string { return c.text }
func (c *classified) Unwrap() error { return c.class }
